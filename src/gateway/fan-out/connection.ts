import type { Writable } from 'node:stream';
import type { Message } from '../../protocol/messages.js';
import { encode, type Form } from '../../runtime/frames.js';
import type { Grant } from '../access/grant.js';
import type { Backlog } from './backlog.js';
import type { Subscription } from './fan-out.js';
import type { Flusher } from './flusher.js';
import { chunksOf } from './framing.js';
import { Outlet } from './outlet.js';

/** What differs between a WebSocket and an event stream. */
export interface Transport {
  readonly form: Form;
  /** Takes whole frames. */
  readonly socket: Writable;
  readonly isOpen: boolean;
  /** Says goodbye in the transport's own way. */
  end(isGoingAway: boolean): void;
}

export interface Plumbing {
  flusher: Flusher;
  backlog: Backlog;
}

/** One client's connection, on either transport. */
export class Connection {
  readonly id: number;
  readonly transport: Transport;
  readonly grant: Grant;
  readonly outlet: Outlet;
  /** Its client has sent ops that are not answered yet. */
  isAnswering = false;
  subscriptions: Subscription[] = [];
  /** Counted in sweeps, so that sending never has to read the clock. */
  silentSweeps = 0;
  unconfirmedSweeps = 0;
  sweptProgress = 0;
  readonly #flusher: Flusher;

  constructor(id: number, transport: Transport, grant: Grant, { flusher, backlog }: Plumbing) {
    this.id = id;
    this.transport = transport;
    this.grant = grant;
    this.outlet = new Outlet(transport.socket, backlog, transport.form !== 'sse', id);
    this.#flusher = flusher;
  }

  sendLive(bytes: Uint8Array): void {
    this.#willSend();
    this.outlet.queueLive(bytes);
  }

  sendFrames(frames: readonly Uint8Array[], sub: string | undefined): void {
    if (frames.length === 0) return;
    this.#willSend();
    for (const chunk of chunksOf(frames, this.transport.form, sub)) this.outlet.queue(chunk);
  }

  /** For what is meant for this connection alone. */
  send(message: Message): void {
    this.sendFrames([encode(message, this.transport.form)], undefined);
  }

  /** As `send`, but the caller flushes, so that it needn't wait its turn among all connections. */
  sendAhead(message: Message): void {
    const { form } = this.transport;
    this.silentSweeps = 0;
    for (const chunk of chunksOf([encode(message, form)], form)) this.outlet.queue(chunk);
  }

  /** Calls back when the client has read all that it has been sent so far. */
  whenRead(onRead?: () => void): void {
    this.#willWrite();
    this.outlet.mark(onRead);
  }

  flush(): void {
    if (this.transport.isOpen) this.outlet.flush();
    else this.outlet.discard();
  }

  end(isGoingAway = false): void {
    this.flush();
    this.transport.end(isGoingAway);
  }

  #willSend(): void {
    this.silentSweeps = 0;
    this.#willWrite();
  }

  #willWrite(): void {
    if (!this.outlet.hasQueue) this.#flusher.add(this);
  }
}
