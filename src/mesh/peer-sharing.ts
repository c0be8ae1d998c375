import { randomUUID } from 'node:crypto';
import type { Msg, NatsConnection } from '@nats-io/transport-node';
import type { SharedChange, Sharer, Sharing } from '../board/sharing.js';
import { ignore, logFault } from '../common/log.js';
import type { NatsSettings } from '../contracts/settings.js';
import type { Sources } from '../protocol/rows.js';
import { finishesWithin, systemClock } from '../runtime/index.js';
import {
  Dialer,
  healthOf,
  heartbeatMsOf,
  keepConnected,
  onDenied,
  reasonOf,
} from './connection.js';
import { FORMAT, Names, parseJson } from './format.js';
import { Membership, type Packet } from './membership.js';

const STALE = "other servers' peers are shown as last heard";
const LAST_FLUSH_MS = 250;
const FRAGMENT_BYTES = 512 * 1024;

type PacketFlags = Pick<Packet, 'wants' | 'isBeat' | 'isLeaving'> & { isWhole?: boolean };

/**
 * Shares a board's peers over plain NATS subjects. Peers end with their server, so nothing is
 * stored: each server sends its changes, and its whole state to whoever has missed one.
 */
export class PeerSharing implements Sharing {
  readonly #sharer: Sharer;
  readonly #own: Pick<Packet, 'server' | 'name'>;
  readonly #subject: string;
  readonly #dialer: Dialer;
  readonly #membership: Membership;
  readonly #stopping = new AbortController();
  #connection: NatsConnection | undefined;
  #outage: string | undefined = 'the server is starting';
  #sequence = 0;
  #unansweredHeartbeats = 0;
  #changes: SharedChange[] = [];
  /** What the next packet carries besides, if one is due. */
  #due: PacketFlags | undefined;
  #onAttempt: () => void = ignore;

  constructor(sharer: Sharer, settings: NatsSettings) {
    this.#sharer = sharer;
    this.#own = { server: randomUUID(), name: settings.serverName };
    this.#subject = new Names(settings.board).presence;
    this.#dialer = new Dialer(settings, 'presence');
    this.#membership = new Membership(this.#own, sharer, settings.timeoutMs);
  }

  get sources(): Sources {
    return { presence: healthOf(this.#outage), ...this.#membership.sources };
  }

  /** Resolves when the first attempt has connected, or has failed. */
  start(): Promise<void> {
    return new Promise((resolve) => {
      this.#onAttempt = resolve;
      const onEnd = (reason: string): void => this.#report(`${STALE}: ${reason}`);
      void keepConnected(this.#dialer, this.#stopping.signal, () => this.#attempt(), onEnd);
    });
  }

  tell(change: SharedChange): void {
    if (!this.#connection) return;
    this.#changes.push(change);
    this.#sendSoon({});
  }

  async stop(): Promise<void> {
    const connection = this.#connection;
    this.#sendSoon({ isLeaving: true });
    this.#send();
    this.#connection = undefined;
    if (connection) await finishesWithin(systemClock, LAST_FLUSH_MS, connection.flush());
    this.#stopping.abort();
    void connection?.close();
  }

  /** Resolves with the reason why the connection has ended. */
  async #attempt(): Promise<string> {
    const connection = await this.#dialer.dial();
    const { timeoutMs } = this.#dialer.settings;
    const heartbeatMs = heartbeatMsOf({ timeoutMs });
    const assembler = new Assembler();
    let reason = 'the connection to NATS has closed';
    const end = (why: string): void => {
      reason = why;
      void connection.close();
    };
    if (this.#stopping.signal.aborted) return connection.close().then(() => reason);
    void onDenied(connection, this.#subject, (error) => end(reasonOf(error)));
    connection.subscribe(`${this.#subject}.>`, {
      callback: (error, message) => (error ? undefined : this.#receive(assembler, message)),
    });
    const heartbeats = setInterval(() => {
      if (this.#unansweredHeartbeats++ * heartbeatMs >= timeoutMs) end('NATS does not answer');
      else this.#sendSoon({ isBeat: true });
    }, heartbeatMs);

    this.#connection = connection;
    this.#unansweredHeartbeats = 0;
    // The gap makes the others take the whole state, with all that happened meanwhile.
    this.#sequence += 1;
    this.#membership.reconnected();
    this.#sendSoon({ isBeat: true, isWhole: true, wants: 'all' });
    await connection.closed();
    this.#connection = undefined;
    clearInterval(heartbeats);
    return reason;
  }

  #receive(assembler: Assembler, { subject, data }: Msg): void {
    const [sender = '', index, count] = subject.slice(this.#subject.length + 1).split('.');
    const bytes = assembler.add(sender, { index: Number(index), count: Number(count), data });
    const packet = bytes && parseJson<Packet>(bytes);
    if (packet?.server !== sender || typeof packet.name !== 'string') return;
    try {
      if (sender === this.#own.server) this.#receiveOwn(packet);
      else this.#receiveOther(packet);
    } catch (error) {
      logFault(`a packet from ${packet.name} could not be read`, error);
    }
  }

  #receiveOwn({ isBeat }: Packet): void {
    if (!isBeat) return;
    this.#unansweredHeartbeats = 0;
    this.#membership.tick();
    this.#report(undefined);
    if (this.#membership.wanted.length > 0) this.#requestState();
  }

  #receiveOther(packet: Packet): void {
    const { wants = [] } = packet;
    if (this.#membership.receive(packet)) this.#requestState();
    if (wants === 'all' || wants.includes(this.#own.server)) this.#sendSoon({ isWhole: true });
  }

  #requestState(): void {
    this.#sendSoon({ wants: this.#due?.wants === 'all' ? 'all' : this.#membership.wanted });
  }

  /** What happens in one turn of the event loop is sent in one packet. */
  #sendSoon(flags: PacketFlags): void {
    if (!this.#due) setImmediate(() => this.#send());
    this.#due = { ...this.#due, ...flags };
  }

  #send(): void {
    const [due, changes, connection] = [this.#due, this.#changes, this.#connection];
    [this.#due, this.#changes] = [undefined, []];
    if (!due || !connection || connection.isClosed()) return;
    const { isWhole, ...flags } = due;
    const whole = isWhole ? this.#sharer.whole() : undefined;
    const packet: Packet = {
      format: FORMAT,
      ...this.#own,
      sequence: ++this.#sequence,
      changes,
      whole,
      ...flags,
    };
    for (const { index, count, data } of fragmentsOf(packet)) {
      connection.publish(`${this.#subject}.${this.#own.server}.${index}.${count}`, data);
    }
  }

  #report(outage: string | undefined): void {
    this.#onAttempt();
    if (outage === this.#outage) return;
    this.#outage = outage;
    this.#sharer.sourcesChanged();
  }
}

/** A server's peers may not fit one NATS message, so a packet is sent as numbered fragments. */
interface Fragment {
  index: number;
  count: number;
  data: Uint8Array;
}

export function fragmentsOf(packet: unknown): Fragment[] {
  const bytes = Buffer.from(JSON.stringify(packet));
  const count = Math.ceil(bytes.length / FRAGMENT_BYTES);
  return Array.from({ length: count }, (_, index) => ({
    index,
    count,
    data: bytes.subarray(index * FRAGMENT_BYTES, (index + 1) * FRAGMENT_BYTES),
  }));
}

/** Reassembles packets. One that lacks a fragment is dropped. */
export class Assembler {
  readonly #incomplete = new Map<string, Uint8Array[]>();

  /** Returns the packet's bytes with its last fragment. */
  add(sender: string, { index, count, data }: Fragment): Uint8Array | undefined {
    const fragments = index === 0 ? [] : this.#incomplete.get(sender);
    this.#incomplete.delete(sender);
    if (fragments?.length !== index) return undefined;
    fragments.push(data);
    if (fragments.length === count) return Buffer.concat(fragments);
    this.#incomplete.set(sender, fragments);
    return undefined;
  }
}
