import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Entry } from '../journal/entry.js';
import type { LogOwner } from '../journal/log.js';
import type { Replica } from '../journal/store/replica.js';
import { BoardcastError } from '../protocol/errors.js';
import { systemClock } from '../runtime/clock.js';
import { ignore } from '../runtime/log.js';
import { endsWithin } from '../runtime/patience.js';
import type { NatsSettings } from '../runtime/settings.js';
import { beatMsOf, onDenied, reasonOf } from './dialer.js';
import { requireSameHistory } from './history.js';
import { type Message, newMessage, parsed } from './message.js';
import { MARKS } from './names.js';
import type { Streams, Survey } from './streams.js';
import { Tail } from './tail.js';
import { Trimmer } from './trimmer.js';
import { type Ticket, Turns } from './turns.js';

const MARK_BYTES = 1024;

/** The journal's work over one connection. The first failure of any kind ends all of it. */
export class Session {
  readonly tail: Tail;
  readonly turns: Turns;
  /** Resolves with the reason, once nothing of this session touches the store any more. */
  readonly ended: Promise<string>;
  readonly #streams: Streams;
  readonly #settings: NatsSettings;
  readonly #trimmer: Trimmer;
  readonly #unsettled = new Set<(error: unknown) => void>();
  readonly #ending = new AbortController();
  #lastMark: Promise<unknown> = Promise.resolve();
  #nextMark: Promise<void> | undefined;

  constructor(streams: Streams, replica: Replica, owner: LogOwner, settings: NatsSettings) {
    const { connection, names } = streams;
    this.#streams = streams;
    this.#settings = settings;
    this.tail = new Tail(streams, replica, owner);
    this.#trimmer = new Trimmer(streams, replica, settings, () => this.catchUp());
    this.turns = new Turns(randomUUID(), systemClock, beatMsOf(settings) / 2, (ticket) => {
      if (!connection.isClosed()) connection.publish(names.turns, JSON.stringify(ticket));
    });
    connection.subscribe(names.turns, {
      callback: (error, { data }) => {
        const ticket = error ? this.end(error) : parsed<Ticket>(data);
        if (Array.isArray(ticket?.topics)) this.turns.hear(ticket);
      },
    });

    const { signal } = this.#ending;
    this.ended = new Promise((resolve) => signal.addEventListener('abort', resolve))
      .then(() => Promise.all([this.tail.stop(), this.#trimmer.idle()]))
      .then(() => reasonOf(signal.reason));
    const end = (error: unknown): void => this.end(error);
    const closed = new BoardcastError('unavailable', 'the connection to NATS has closed');
    void connection.closed().then((error) => end(error ?? closed));
    void onDenied(connection, '$JS.FC.', end);
    this.tail.follow(end).catch(end);
    this.#watch().catch(end);
  }

  get hasEnded(): boolean {
    return this.#ending.signal.aborted;
  }

  /** Ingests the stream through its end. It may take any time, while messages keep coming. */
  async open({ lastSequence: seq, bytes, maxBytes }: Survey): Promise<void> {
    const streams = this.#streams;
    // A hole before the first message could not be told from a purge.
    if (seq === 0 && streams.safeBytes < MARK_BYTES) throw new Error('the account is full');
    const isHole = seq > 0 && !(await streams.message(streams.names.journalStream, { seq }));
    await this.#whileAlive(this.tail.reach(isHole ? await this.#publishMark() : seq));
    if (bytes > maxBytes / 2) await this.#trimmer.makeRoom(this.tail.position);
    await this.catchUp();
  }

  /**
   * Publishes entries that were decided when the topic stood at `after`, and says whether they
   * came next. It is the stream that tells, not the acknowledgement, so that one may be lost; and
   * of all messages that name one `after`, however late they arrive, only the first counts.
   */
  async write(topic: string, after: number, entries: Entry[]): Promise<boolean> {
    if (this.tail.lastOf(topic) !== after) return false;
    const message = newMessage(entries, after);
    const next = this.tail.nextOf(topic);
    const sent = this.#send(this.#streams.names.journal(topic), after, message, next);
    return (await this.#inTime(Promise.race([next, sent.then(() => next)]))) === message.id;
  }

  /**
   * Sends an empty message through the stream, and waits for it. Asking for the last sequence
   * would be cheaper, but a leader that has been deposed, and doesn't know yet, would answer.
   * Those who ask while one mark is on its way share the next.
   */
  catchUp(): Promise<void> {
    return (this.#nextMark ??= this.#lastMark.then(() => {
      const mark = this.#inTime(this.#publishMark().then((seq) => this.tail.reach(seq)));
      [this.#lastMark, this.#nextMark] = [mark.catch(ignore), undefined];
      return mark;
    }));
  }

  end(error: unknown): undefined {
    if (this.hasEnded) return;
    this.#ending.abort(error);
    void this.#streams.connection.close();
    for (const reject of this.#unsettled) reject(error);
  }

  async #send(
    subject: string,
    after: number,
    message: Message,
    next: Promise<unknown>,
  ): Promise<void> {
    if ((await this.#streams.publishAfter(subject, after, message)) !== undefined) return;
    // If no winner turns up, NATS has lost the subject's last message, and would refuse for ever.
    if (await endsWithin(beatMsOf(this.#settings), next)) return;
    await this.#streams.client.publish(subject, JSON.stringify(message));
  }

  async #publishMark(): Promise<number> {
    const { client, names } = this.#streams;
    return (await client.publish(names.journal(MARKS), JSON.stringify(newMessage([])))).seq;
  }

  /** Finds a dead link, a stream without a leader or a lost consumer while nobody writes. */
  async #watch(): Promise<never> {
    let owed = { sequence: 0, sinceMs: 0 };
    for (;;) {
      await sleep(beatMsOf(this.#settings), undefined, { signal: this.#ending.signal });
      const [survey] = await Promise.all([this.#streams.survey(), this.#streams.readAccount()]);
      const { position, isIngesting } = this.tail;
      const { lastSequence, maxBytes } = requireSameHistory(this.#streams, survey, position);
      const nowMs = performance.now();
      if (lastSequence <= position.sequence || isIngesting) owed = { sequence: 0, sinceMs: 0 };
      else if (owed.sequence !== position.sequence + 1) {
        owed = { sequence: position.sequence + 1, sinceMs: nowMs };
      } else if (nowMs - owed.sinceMs >= this.#settings.timeoutMs) throw new Error('timeout');
      if (!this.hasEnded) this.#trimmer.consider(position, maxBytes);
    }
  }

  #inTime<Result>(work: Promise<Result>): Promise<Result> {
    const timer = setTimeout(() => this.end(new Error('timeout')), this.#settings.timeoutMs);
    return this.#whileAlive(work).finally(() => clearTimeout(timer));
  }

  #whileAlive<Result>(work: Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const fail = (error: unknown): void =>
        reject(new BoardcastError('unavailable', reasonOf(error)));
      if (this.hasEnded) fail(this.#ending.signal.reason);
      this.#unsettled.add(fail);
      work
        .then(resolve, (error: unknown) => this.end(error))
        .finally(() => this.#unsettled.delete(fail))
        .catch(ignore);
    });
  }
}
