import { randomUUID } from 'node:crypto';
import { addAbortListener, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ignore } from '../common/log.js';
import type { Entry } from '../store/entry.js';
import type { SequencerOwner } from '../journal/sequencer.js';
import type { Replica } from '../store/replica.js';
import { finishesWithin, systemClock } from '../runtime/index.js';
import { heartbeatMsOf, onDenied, reasonOf, unavailable } from './connection.js';
import { BARRIER_TOPIC, newMessage, parseJson } from './format.js';
import { requireSameHistory } from './history.js';
import type { JournalInfo, Streams } from './streams.js';
import { StreamReader } from './stream-reader.js';
import { Trimmer } from './trimmer.js';
import { type Place, Turns } from './turns.js';

const BARRIER_BYTES = 1024;

/** The journal's work over one connection. The first failure of any kind ends all of it. */
export class Session {
  readonly reader: StreamReader;
  readonly turns: Turns;
  /** Resolves with the reason, once nothing of this session touches the store any more. */
  readonly ended: Promise<string>;
  readonly #streams: Streams;
  readonly #trimmer: Trimmer;
  readonly #ending = new AbortController();
  #lastBarrier: Promise<unknown> = Promise.resolve();
  #nextBarrier: Promise<void> | undefined;

  constructor(streams: Streams, replica: Replica, owner: SequencerOwner) {
    const { connection, names, settings } = streams;
    this.#streams = streams;
    this.reader = new StreamReader(streams, replica, owner);
    this.#trimmer = new Trimmer(streams, replica, () => this.catchUp());
    this.turns = new Turns(randomUUID(), systemClock, heartbeatMsOf(settings) / 2, (place) => {
      if (!connection.isClosed()) connection.publish(names.queue, JSON.stringify(place));
    });
    connection.subscribe(names.queue, {
      callback: (error, { data }) => {
        const place = error ? this.end(error) : parseJson<Place>(data);
        if (Array.isArray(place?.topics)) this.turns.receive(place);
      },
    });

    const { signal } = this.#ending;
    setMaxListeners(0, signal);
    this.ended = new Promise((resolve) => signal.addEventListener('abort', resolve))
      .then(() => Promise.all([this.reader.stop(), this.#trimmer.idle()]))
      .then(() => reasonOf(signal.reason));
    const end = (error: unknown): void => this.end(error);
    const closed = unavailable('the connection to NATS has closed');
    void connection.closed().then((error) => end(error ?? closed));
    void onDenied(connection, '$JS.FC.', end);
    this.reader.follow(end).catch(end);
    this.#watch().catch(end);
  }

  /** Ingests the stream through its end. It may take any time, while messages keep coming. */
  async open({ lastSequence: seq, bytes, maxBytes }: JournalInfo): Promise<void> {
    const streams = this.#streams;
    // A hole before the first message could not be told from a purge.
    if (seq === 0 && streams.safeBytes < BARRIER_BYTES) throw new Error('the account is full');
    const endsInHole = seq > 0 && !(await streams.journalMessage(seq));
    await this.#unlessEnded(this.reader.reach(endsInHole ? await this.#publishBarrier() : seq));
    if (bytes > maxBytes / 2) await this.#trimmer.makeRoom(this.reader.position);
    await this.catchUp();
  }

  /**
   * Publishes entries that were decided when the topic stood at `after`, and says whether they
   * came next. It is the stream that tells, not the acknowledgement, so that one may be lost; and
   * of all messages that name one `after`, however late they arrive, only the first counts.
   */
  async write(topic: string, after: number, entries: Entry[]): Promise<boolean> {
    if (this.reader.lastOf(topic) !== after) return false;
    const message = newMessage(entries, after);
    const next = this.reader.nextOf(topic);
    const streams = this.#streams;
    const subject = streams.names.journal(topic);
    const sent = streams.publishAfter(subject, after, message).then(async (seq) => {
      // If no other message arrives, NATS has lost the subject's last, and would refuse for ever.
      if (
        seq !== undefined ||
        (await finishesWithin(systemClock, heartbeatMsOf(streams.settings), next))
      )
        return;
      await streams.client.publish(subject, JSON.stringify(message));
    });
    return (await this.#withTimeout(Promise.race([next, sent.then(() => next)]))) === message.id;
  }

  /**
   * Sends a barrier, an empty message, and waits to ingest it. Asking for the last sequence would
   * be cheaper, but a leader that has been replaced, and doesn't know yet, would answer.
   * Calls made while one barrier is in flight share the next.
   */
  catchUp(): Promise<void> {
    return (this.#nextBarrier ??= this.#lastBarrier.then(() => {
      const reached = this.#publishBarrier().then((seq) => this.reader.reach(seq));
      const barrier = this.#withTimeout(reached);
      [this.#lastBarrier, this.#nextBarrier] = [barrier.catch(ignore), undefined];
      return barrier;
    }));
  }

  end(error: unknown): undefined {
    this.#ending.abort(error);
    void this.#streams.connection.close();
  }

  async #publishBarrier(): Promise<number> {
    const { client, names } = this.#streams;
    return (await client.publish(names.journal(BARRIER_TOPIC), JSON.stringify(newMessage([])))).seq;
  }

  /** Detects a dead connection, a stream without a leader or a lost consumer, also while idle. */
  async #watch(): Promise<never> {
    const streams = this.#streams;
    let stalled: { sequence: number; sinceMs: number } | undefined;
    for (;;) {
      await sleep(heartbeatMsOf(streams.settings), undefined, { signal: this.#ending.signal });
      const [journal] = await Promise.all([streams.journalInfo(), streams.readAccount()]);
      const { position, isIngesting } = this.reader;
      const { lastSequence, maxBytes } = requireSameHistory(streams, journal, position);
      const [{ sequence }, nowMs] = [position, performance.now()];
      if (lastSequence <= sequence || isIngesting) stalled = undefined;
      else if (stalled?.sequence !== sequence) stalled = { sequence, sinceMs: nowMs };
      else if (nowMs - stalled.sinceMs >= streams.settings.timeoutMs) throw new Error('timeout');
      if (!this.#ending.signal.aborted) this.#trimmer.consider(position, maxBytes);
    }
  }

  #withTimeout<Result>(work: Promise<Result>): Promise<Result> {
    const { timeoutMs } = this.#streams.settings;
    const timer = setTimeout(() => this.end(new Error('timeout')), timeoutMs);
    return this.#unlessEnded(work).finally(() => clearTimeout(timer));
  }

  #unlessEnded<Result>(work: Promise<Result>): Promise<Result> {
    const { signal } = this.#ending;
    return new Promise((resolve, reject) => {
      const listener = addAbortListener(signal, () => reject(unavailable(reasonOf(signal.reason))));
      void work.then(resolve, (error: unknown) => this.end(error)).then(listener[Symbol.dispose]);
    });
  }
}
