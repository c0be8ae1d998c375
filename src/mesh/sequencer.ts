import { getOrCreate } from '../common/collections.js';
import { log } from '../common/log.js';
import type { NatsSettings } from '../contracts/settings.js';
import type { Entry } from '../store/entry.js';
import type { Decided, Sequencer, SequencerOwner } from '../journal/sequencer.js';
import type { Replica, StreamPosition } from '../store/replica.js';
import type { Sources } from '../protocol/rows.js';
import { Dialer, healthOf, keepConnected, unavailable } from './connection.js';
import { topicOfProject } from './format.js';
import { checkpointNeeded, requireSameHistory } from './history.js';
import { Session } from './session.js';
import { Streams } from './streams.js';

const STARTING = 'the server is starting';

/** The log of several servers: JetStream puts their transactions in order. */
export class StreamSequencer implements Sequencer {
  readonly #owner: SequencerOwner;
  readonly #replica: Replica;
  readonly #dialer: Dialer;
  readonly #stopping = new AbortController();
  /** The jobs that the server has caught up for since they came. */
  readonly #caughtUpFor = new WeakSet<object>();
  #streams: Streams | undefined;
  #session: Session | undefined;
  /** Why it takes no writes, as long as it doesn't. */
  #outage: string | undefined = STARTING;

  constructor(owner: SequencerOwner, replica: Replica, settings: NatsSettings) {
    this.#owner = owner;
    this.#replica = replica;
    this.#dialer = new Dialer(settings, 'journal');
  }

  get sources(): Sources {
    return { nats: healthOf(this.#outage) };
  }

  /** Resolves when the first attempt has caught up, or has failed. */
  start(): Promise<void> {
    return new Promise((resolve) => {
      const attempt = (): Promise<string> =>
        this.#attempt(resolve).finally(() => void this.#streams?.connection.close());
      void keepConnected(this.#dialer, this.#stopping.signal, attempt, (reason) => {
        this.#report(reason);
        this.#owner.interrupted();
        resolve();
      });
    });
  }

  versionOf(project: string): number {
    return this.#session?.reader.lastOf(topicOfProject(project)) ?? -1;
  }

  async append<Job extends Decided>(entries: Entry[], jobs: Job[]): Promise<Job[]> {
    const session = this.#requireSession();
    const { reader, turns } = session;
    const decidedAt = new Map(jobs.map((job) => [topicOfProject(job.project), job.version]));
    const writes = new Map<string, Entry[]>();
    for (const one of entries) getOrCreate(writes, topicOfProject(one.project), () => []).push(one);
    // An accepted write proves that its state was current. A job without one needs a barrier.
    const unproven = new Set(
      jobs.filter((job) => !writes.has(topicOfProject(job.project)) && !this.#caughtUpFor.has(job)),
    );

    await turns.wait([...writes.keys()]);
    const lost: string[] = [];
    await Promise.all([
      unproven.size > 0 && session.catchUp(),
      ...Array.from(writes, async ([topic, batch]) => {
        if (!(await session.write(topic, decidedAt.get(topic) ?? 0, batch))) lost.push(topic);
      }),
    ]);
    turns.finish(lost);

    if (unproven.size > 0) for (const job of jobs) this.#caughtUpFor.add(job);
    return jobs.filter((job) => {
      const topic = topicOfProject(job.project);
      const hasMoved = reader.lastOf(topic) !== decidedAt.get(topic);
      return unproven.has(job) ? hasMoved : lost.includes(topic);
    });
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
    throw unavailable(`this server is cut off from the others: ${this.#outage}`);
  }

  #report(outage: string | undefined): void {
    if (outage === this.#outage) return;
    if (outage !== undefined) log(`cut off from the other servers: ${outage}`);
    else if (this.#outage !== STARTING) log('caught up with the other servers');
    this.#outage = outage;
    this.#owner.sourcesChanged();
  }

  /** Connects, catches up and serves. Resolves with the reason why that has ended. */
  async #attempt(onOpen: () => void): Promise<string> {
    const { signal } = this.#stopping;
    const position = this.#replica.position as StreamPosition;
    const streams = (this.#streams = await Streams.open(this.#dialer));
    signal.throwIfAborted();
    const journal = requireSameHistory(streams, await streams.journalInfo(), position);
    await streams.readAccount();
    if (await checkpointNeeded(streams, journal, position)) {
      this.#stopping.abort();
      this.#owner.outdated('the stream has been trimmed past this store, which must be rebuilt');
    }
    signal.throwIfAborted();

    const session = (this.#session = new Session(streams, this.#replica, this.#owner));
    try {
      await session.open(journal);
      this.#report(undefined);
      void this.#owner.opened().then(onOpen);
    } catch (error) {
      session.end(error);
    }
    return session.ended;
  }
}
