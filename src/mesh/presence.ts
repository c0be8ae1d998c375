import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Msg, NatsConnection } from '@nats-io/transport-node';
import type { SharedChange, Sharer, Sharing } from '../board/sharing.js';
import type { Sources } from '../protocol/rows.js';
import { ignore, logFault } from '../runtime/log.js';
import { endsWithin } from '../runtime/patience.js';
import type { NatsSettings } from '../runtime/settings.js';
import { beatMsOf, Dialer, onDenied, reasonOf } from './dialer.js';
import { parsed } from './message.js';
import { Names } from './names.js';
import { Assembler, partsOf } from './parts.js';
import { type Packet, Roll } from './roll.js';

const GOODBYE_MS = 250;

type Extras = Pick<Packet, 'wants' | 'isBeat' | 'isLeaving'> & { isWhole?: boolean };

/**
 * Shares a board's peers over plain NATS subjects. Peers end with their server, so nothing is
 * stored: each server sends its changes, and its whole state to whoever has missed one.
 */
export class SharedPresence implements Sharing {
  readonly #sharer: Sharer;
  readonly #settings: NatsSettings;
  readonly #own: Pick<Packet, 'server' | 'name'>;
  readonly #subject: string;
  readonly #dialer: Dialer;
  readonly #roll: Roll;
  readonly #stopping = new AbortController();
  #connection: NatsConnection | undefined;
  #outage: string | undefined = 'the server is starting';
  #sequence = 0;
  #unansweredBeats = 0;
  #changes: SharedChange[] = [];
  /** What the next packet carries besides, if one is due. */
  #due: Extras | undefined;
  #onAttempt: () => void = ignore;

  constructor(sharer: Sharer, settings: NatsSettings) {
    this.#sharer = sharer;
    this.#settings = settings;
    this.#own = { server: randomUUID(), name: settings.serverName };
    this.#subject = new Names(settings.board).presence;
    this.#dialer = new Dialer(settings, 'presence');
    this.#roll = new Roll(this.#own, sharer, { ...settings, beatMs: beatMsOf(settings) });
  }

  get sources(): Sources {
    const reason = this.#outage;
    const presence = reason === undefined ? { ok: true } : { ok: false, reason };
    return { presence, ...this.#roll.sources };
  }

  /** Resolves when the first attempt has got through, or has failed. */
  start(): Promise<void> {
    return new Promise((resolve) => {
      this.#onAttempt = resolve;
      void this.#keepConnected();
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
    if (connection) await endsWithin(GOODBYE_MS, connection.flush());
    this.#stopping.abort();
    void connection?.close();
  }

  async #keepConnected(): Promise<void> {
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      const reason = await this.#attempt().catch(reasonOf);
      if (signal.aborted) return;
      this.#report(`other servers' peers are shown as last heard: ${reason}`);
      await sleep(beatMsOf(this.#settings), undefined, { signal }).catch(ignore);
    }
  }

  /** Resolves with the reason why the connection has ended. */
  async #attempt(): Promise<string> {
    const connection = await this.#dialer.dial();
    const beatMs = beatMsOf(this.#settings);
    const assembler = new Assembler();
    let reason = 'the connection to NATS has closed';
    const end = (why: string): void => {
      reason = why;
      void connection.close();
    };
    if (this.#stopping.signal.aborted) return connection.close().then(() => reason);
    void onDenied(connection, this.#subject, (error) => end(reasonOf(error)));
    connection.subscribe(`${this.#subject}.>`, {
      callback: (error, message) => void (error ?? this.#receive(assembler, message)),
    });
    const beats = setInterval(() => {
      if (this.#unansweredBeats++ * beatMs >= this.#settings.timeoutMs) end('NATS does not answer');
      else this.#sendSoon({ isBeat: true });
    }, beatMs);

    this.#connection = connection;
    this.#unansweredBeats = 0;
    // The gap makes the others take the whole state, with all that happened meanwhile.
    this.#sequence += 1;
    this.#roll.reconnected();
    this.#sendSoon({ isBeat: true, isWhole: true, wants: 'all' });
    await connection.closed();
    this.#connection = undefined;
    clearInterval(beats);
    return reason;
  }

  #receive(assembler: Assembler, { subject, data }: Msg): void {
    const [sender = '', index, count] = subject.slice(this.#subject.length + 1).split('.');
    const bytes = assembler.add(sender, { index: Number(index), count: Number(count), data });
    const packet = bytes && parsed<Packet>(bytes);
    if (packet?.server !== sender || typeof packet.name !== 'string') return;
    try {
      if (sender === this.#own.server) this.#hearSelf(packet);
      else this.#hearOther(packet);
    } catch (error) {
      logFault(`what ${packet.name} said of its peers could not be read`, error);
    }
  }

  #hearSelf({ isBeat }: Packet): void {
    if (!isBeat) return;
    this.#unansweredBeats = 0;
    this.#roll.beat();
    this.#report(undefined);
    if (this.#roll.wanted.length > 0) this.#ask();
  }

  #hearOther(packet: Packet): void {
    const { wants = [] } = packet;
    if (this.#roll.hear(packet)) this.#ask();
    if (wants === 'all' || wants.includes(this.#own.server)) this.#sendSoon({ isWhole: true });
  }

  #ask(): void {
    this.#sendSoon({ wants: this.#due?.wants === 'all' ? 'all' : this.#roll.wanted });
  }

  /** What happens in one turn of the event loop leaves in one packet. */
  #sendSoon(extras: Extras): void {
    if (!this.#due) setImmediate(() => this.#send());
    this.#due = { ...this.#due, ...extras };
  }

  #send(): void {
    const [due, changes, connection] = [this.#due, this.#changes, this.#connection];
    [this.#due, this.#changes] = [undefined, []];
    if (!due || !connection || connection.isClosed()) return;
    const { isWhole, ...extras } = due;
    const whole = isWhole ? this.#sharer.whole() : undefined;
    const packet: Packet = { ...this.#own, sequence: ++this.#sequence, changes, whole, ...extras };
    for (const { index, count, data } of partsOf(packet)) {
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
