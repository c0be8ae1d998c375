import { setTimeout as sleep } from 'node:timers/promises';
import type { Entry } from '../journal/entry.js';
import type { Log, LogOwner } from '../journal/log.js';
import type { Replica, StreamPosition } from '../journal/store/replica.js';
import { BoardcastError } from '../protocol/errors.js';
import type { Sources } from '../protocol/rows.js';
import { getOrCreate } from '../runtime/collections.js';
import { ignore, log } from '../runtime/log.js';
import type { NatsSettings } from '../runtime/settings.js';
import { beatMsOf, Dialer, reasonOf } from './dialer.js';
import { checkpointNeeded, requireSameHistory } from './history.js';
import { topicOfProject } from './names.js';
import { Session } from './session.js';
import { Streams } from './streams.js';

const STARTING = 'the server is starting';

/** The log of several servers: JetStream puts their transactions in order. */
export class StreamLog implements Log {
  readonly #owner: LogOwner;
  readonly #replica: Replica;
  readonly #settings: NatsSettings;
  readonly #dialer: Dialer;
  readonly #stopping = new AbortController();
  /** The jobs that the server has caught up for since they came. */
  readonly #caughtUpFor = new WeakSet<object>();
  #streams: Streams | undefined;
  #session: Session | undefined;
  /** Why it takes no writes, as long as it doesn't. */
  #outage: string | undefined = STARTING;

  constructor(owner: LogOwner, replica: Replica, settings: NatsSettings) {
    this.#owner = owner;
    this.#replica = replica;
    this.#settings = settings;
    this.#dialer = new Dialer(settings, 'journal');
  }

  get sources(): Sources {
    const reason = this.#outage;
    return { nats: reason === undefined ? { ok: true } : { ok: false, reason } };
  }

  /** Resolves when the first attempt has caught up, or has failed. */
  start(): Promise<void> {
    return new Promise((resolve) => void this.#keepConnected(resolve));
  }

  async append<Job extends { project: string }>(entries: Entry[], jobs: Job[]): Promise<Job[]> {
    const session = this.#requireSession();
    const { tail, turns } = session;
    const decided = jobs.map((job) => {
      const topic = topicOfProject(job.project);
      return { job, topic, after: tail.lastOf(topic) };
    });
    const writes = new Map<string, { after: number; entries: Entry[] }>();
    for (const entry of entries) {
      const topic = topicOfProject(entry.project);
      const create = (): { after: number; entries: Entry[] } => ({
        after: tail.lastOf(topic),
        entries: [],
      });
      getOrCreate(writes, topic, create).entries.push(entry);
    }
    // A write that wins proves the state that it was decided on. A mere answer needs other proof.
    const unproven = new Set(
      decided.filter(({ job, topic }) => !writes.has(topic) && !this.#caughtUpFor.has(job)),
    );

    await turns.wait([...writes.keys()]);
    const lost: string[] = [];
    await Promise.all([
      unproven.size > 0 && session.catchUp(),
      ...Array.from(writes, async ([topic, write]) => {
        if (!(await session.write(topic, write.after, write.entries))) lost.push(topic);
      }),
    ]);
    turns.went(lost);

    if (unproven.size > 0) for (const job of jobs) this.#caughtUpFor.add(job);
    return decided
      .filter((one) =>
        unproven.has(one) ? tail.lastOf(one.topic) !== one.after : lost.includes(one.topic),
      )
      .map(({ job }) => job);
  }

  async catchUp(): Promise<void> {
    await this.#requireSession().catchUp();
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    void this.#streams?.connection.close();
    this.#session?.end(new Error('the server is stopping'));
    await this.#session?.ended;
  }

  #requireSession(): Session {
    if (this.#session && this.#outage === undefined) return this.#session;
    throw new BoardcastError(
      'unavailable',
      `this server is cut off from the others: ${this.#outage}`,
    );
  }

  #report(outage: string | undefined): void {
    if (outage === this.#outage) return;
    if (outage !== undefined) log(`cut off from the other servers: ${outage}`);
    else if (this.#outage !== STARTING) log('caught up with the other servers');
    this.#outage = outage;
    this.#owner.sourcesChanged();
  }

  async #keepConnected(onAttempt: () => void): Promise<void> {
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      const reason = await this.#attempt(onAttempt).catch(reasonOf);
      void this.#streams?.connection.close();
      if (signal.aborted) return;
      this.#report(reason);
      this.#owner.interrupted();
      onAttempt();
      await sleep(beatMsOf(this.#settings), undefined, { signal }).catch(ignore);
    }
  }

  /** Connects, catches up and serves. Resolves with the reason why that has ended. */
  async #attempt(onOpen: () => void): Promise<string> {
    const { signal } = this.#stopping;
    const position = this.#replica.position as StreamPosition;
    const streams = (this.#streams = await Streams.open(this.#dialer, this.#settings));
    signal.throwIfAborted();
    const survey = requireSameHistory(streams, await streams.survey(), position);
    await streams.readAccount();
    if (await checkpointNeeded(streams, survey, position)) {
      this.#stopping.abort();
      this.#owner.outdated('the stream has been trimmed past this store, which must be rebuilt');
    }
    signal.throwIfAborted();

    const session = new Session(streams, this.#replica, this.#owner, this.#settings);
    this.#session = session;
    try {
      await session.open(survey);
      this.#report(undefined);
      void this.#owner.opened().then(onOpen);
    } catch (error) {
      session.end(error);
    }
    return session.ended;
  }
}
