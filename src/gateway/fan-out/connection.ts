import type { Writable } from 'node:stream';
import { encode, type Encoding } from '../../contracts/frames.js';
import type { Channel } from '../../contracts/streams.js';
import type { Message } from '../../protocol/messages.js';
import type { Grant } from '../access/grant.js';
import type { UnsentBytes } from './unsent-bytes.js';
import type { Flusher } from './flusher.js';
import { chunksOf, type Wire } from './framing.js';
import { SocketWriter } from './socket-writer.js';

const BULK_BYTES = 32 * 1024;

/** What differs between a WebSocket and an event stream. */
export interface Transport {
  readonly encoding: Encoding;
  /** Takes whole frames. */
  readonly socket: Writable;
  readonly isOpen: boolean;
  /** Says goodbye in the transport's own way. */
  end(isGoingAway: boolean): void;
}

export interface Plumbing {
  flusher: Flusher;
  /** For long pages. The two take turns, so no live frame waits behind a crowd's megabytes. */
  bulkFlusher: Flusher;
  unsent: UnsentBytes;
}

/** The subscribers of one channel. */
export interface Subscribers {
  channel: Channel;
  members: Set<Subscription>;
  /** Each of these has been sent everything up to the channel's last batch. */
  live: Set<Subscription>;
}

export interface Subscription {
  readonly connection: Connection;
  /** Its name on a connection that carries several. */
  readonly sub: string | undefined;
  readonly subscribers: Subscribers;
  /** It has been sent everything up to here. */
  position: string | undefined;
  hasStarted: boolean;
  /** The request that it is waiting to make, or to have answered. Any other is void. */
  request: number | undefined;
}

/** One client's connection, on either transport. */
export class Connection {
  readonly id: number;
  readonly transport: Transport;
  readonly grant: Grant;
  readonly writer: SocketWriter;
  /** Its client has sent ops that are not answered yet. */
  isAnswering = false;
  subscriptions: Subscription[] = [];
  /** Counted in sweeps, so that sending never has to read the clock. */
  silentSweeps = 0;
  unconfirmedSweeps = 0;
  sweptProgress = 0;
  readonly #plumbing: Plumbing;

  constructor(id: number, transport: Transport, grant: Grant, plumbing: Plumbing) {
    this.id = id;
    this.transport = transport;
    this.grant = grant;
    this.writer = new SocketWriter(
      transport.socket,
      plumbing.unsent,
      transport.encoding !== 'sse',
      id,
    );
    this.#plumbing = plumbing;
  }

  sendLive(wire: Wire): void {
    this.#willSend();
    this.writer.queueLive(wire);
  }

  sendPage({ chunks, bytes }: Wire): void {
    if (bytes === 0) return;
    this.#willSend(bytes > BULK_BYTES ? this.#plumbing.bulkFlusher : undefined);
    for (const chunk of chunks) this.writer.queue(chunk);
  }

  /** For what is meant for this connection alone. */
  send(message: Message): void {
    this.#willWrite();
    this.sendAhead(message);
  }

  /** As `send`, but the caller flushes, so that it needn't wait its turn among all connections. */
  sendAhead(message: Message): void {
    const { encoding } = this.transport;
    this.silentSweeps = 0;
    for (const chunk of chunksOf([encode(message, encoding)], encoding)) this.writer.queue(chunk);
  }

  /** Calls back when the client has read all that it has been sent so far. */
  whenRead(onRead?: () => void): void {
    this.#willWrite();
    this.writer.mark(onRead);
  }

  takeDirect(): Uint8Array | undefined {
    return this.transport.isOpen ? this.writer.takeDirect() : undefined;
  }

  flush(): void {
    if (!this.writer.hasQueue) return;
    if (this.transport.isOpen) this.writer.flush();
    else this.writer.discard();
  }

  end(isGoingAway = false): void {
    this.flush();
    this.transport.end(isGoingAway);
  }

  #willSend(flusher?: Flusher): void {
    this.silentSweeps = 0;
    this.#willWrite(flusher);
  }

  #willWrite(flusher = this.#plumbing.flusher): void {
    if (!this.writer.hasQueue) flusher.add(this);
  }
}
