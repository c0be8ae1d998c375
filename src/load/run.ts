import { randomUUID } from 'node:crypto';
import { availableParallelism } from 'node:os';
import { ignore } from '../common/log.js';
import { type Cancel, every, stopwatchMs, systemClock } from '../runtime/index.js';
import type { StreamPosition } from './continuity.js';
import { Crowd } from './crowd.js';
import { percentilesOf } from './figures.js';
import { type Reading, readMetrics, workBetween } from './metrics.js';
import { explainExhaustion, requireOpenFiles } from './open-files.js';
import type { Pace } from './pace.js';
import { DEFAULTS, type Plan, positionFor } from './plan.js';
import type { Report } from './report.js';
import { Writers } from './writers.js';

export type PlanOptions = Pick<Plan, 'url'> & Partial<Plan>;

/** What is known once a second. */
export interface Tick {
  reading: number;
  deliveriesPerSecond: number;
  residentBytes: number | undefined;
}

/** Over all threads. macOS queues only 128 connections for a listener, whatever that asks for. */
const CONNECTS_AT_ONCE = 120;
const SOCKETS_PER_THREAD = 1_000;

/** Sockets and writers on one project. Once connected, they can be measured at any number of rates. */
export class LoadRun {
  readonly plan: Plan;
  readonly #writers: Writers;
  readonly #crowd = new Crowd();

  constructor({ project, threads, ...options }: PlanOptions) {
    const sockets = options.sockets ?? DEFAULTS.sockets;
    this.plan = {
      ...DEFAULTS,
      ...options,
      project: project ?? `load-${randomUUID().slice(0, 8)}`,
      threads: Math.min(sockets, threads ?? defaultThreads(sockets)),
    };
    requireOpenFiles(sockets + this.plan.writers);
    this.#writers = new Writers(this.plan);
  }

  get hasWritten(): boolean {
    return this.#writers.hasWritten;
  }

  /** Resolves when every socket is live. */
  async connect(onTick: (tick: Tick) => void = ignore): Promise<void> {
    const stopTicking = this.#tick(onTick);
    try {
      await this.#crowd.start(this.plan);
      await this.#writers.connect();
      await this.#goLive(Math.ceil(CONNECTS_AT_ONCE / this.plan.threads), await this.#head());
    } catch (error) {
      throw explainExhaustion(error);
    } finally {
      stopTicking();
    }
  }

  /** Writes without measuring, so that both ends have compiled their code. */
  async warmUp(pace: Pace): Promise<void> {
    await this.#writers.write(pace);
    await this.#crowd.reach(await this.#head(), pace.signal);
  }

  async measure(pace: Pace, onTick: (tick: Tick) => void = ignore): Promise<Report> {
    const crowd = this.#crowd;
    const before = await this.#readServer();
    const sinceMs = stopwatchMs();
    await crowd.each((followers) => followers.begin(sinceMs));
    await crowd.each((followers) => followers.stall(true));
    const residentBytes: number[] = [];
    const stopTicking = this.#tick((tick) => {
      if (tick.residentBytes !== undefined) residentBytes.push(tick.residentBytes);
      onTick(tick);
    });
    try {
      const [startMs, cpu] = [stopwatchMs(), process.cpuUsage()];
      const { callMs, busy: writersBusy, ...changes } = await this.#writers.write(pace);
      const writtenMs = Math.min(stopwatchMs() - startMs, pace.durationMs);
      // If the server can't say where the stream ends, no socket can be said to be there.
      const head = await this.#head().catch((): StreamPosition => ({ cursor: Infinity }));
      await crowd.reach(head);
      stopTicking();
      const { user, system } = process.cpuUsage(cpu);
      const clientCores = (user + system) / 1000 / (stopwatchMs() - startMs);
      const [received, after] = await Promise.all([crowd.reception(), this.#readServer()]);
      await crowd.each((followers) => followers.stall(false));
      if (this.plan.slow > 0) await crowd.reach(head);

      const { deliveries, bytes, latencies, worstMs, lastDeliveryAtMs, busy } = received;
      const seconds = Math.max(writtenMs, lastDeliveryAtMs - startMs) / 1000;
      const sampled = percentilesOf(latencies);
      return {
        seconds,
        changes,
        deliveries,
        deliveriesPerSecond: deliveries / seconds,
        bytesPerDelivery: bytes / deliveries,
        latencyMs: { ...sampled, max: Math.max(sampled.max, worstMs) },
        callMs,
        ...(await crowd.audit(head, changes.answered, changes.sent)),
        client: { cores: clientCores, busy: { sockets: busy, writers: writersBusy } },
        server: before &&
          after && {
            ...workBetween(before, after),
            residentBytes: [before.residentBytes, ...residentBytes, after.residentBytes],
          },
      };
    } finally {
      stopTicking();
    }
  }

  /** Drops every socket, writes meanwhile, and times their return, all at once. */
  async resumeAll(
    meanwhile: Pace,
  ): Promise<{ liveMs: number } & Pick<Report, 'faults' | 'notices' | 'server'>> {
    const sinceMs = stopwatchMs();
    await this.#crowd.each((followers) => followers.disconnect());
    await this.#crowd.each((followers) => followers.begin(sinceMs));
    const { answered, sent } = await this.#writers.write(meanwhile);
    const head = await this.#head();
    const before = await this.#readServer();
    const startMs = stopwatchMs();
    await this.#goLive(Infinity, head);
    const liveMs = stopwatchMs() - startMs;
    const after = await this.#readServer();
    return {
      liveMs,
      ...(await this.#crowd.audit(head, answered, sent)),
      server: before &&
        after && {
          ...workBetween(before, after),
          residentBytes: [before.residentBytes, after.residentBytes],
        },
    };
  }

  async close(): Promise<void> {
    await this.#crowd.close();
    this.#writers.close();
  }

  async #goLive(atOnce: number, head: StreamPosition): Promise<void> {
    await this.#crowd.each((followers) => followers.connect(atOnce));
    const behind = await this.#crowd.reach(head);
    if (behind > 0) throw new Error(`${behind} sockets connected, but were not sent the board`);
  }

  async #head(): Promise<StreamPosition> {
    return positionFor(this.plan, await this.#writers.head());
  }

  /** A token may not be good for `/metrics`, and the client's own figures stand without it. */
  #readServer(): Promise<Reading | undefined> {
    return readMetrics(this.plan).catch(() => undefined);
  }

  #tick(onTick: (tick: Tick) => void): Cancel {
    let last = { deliveries: 0, atMs: stopwatchMs() };
    let isStopped = false;
    const look = async (): Promise<void> => {
      const server = await this.#readServer();
      const { reading, deliveries } = await this.#crowd.progress();
      const atMs = stopwatchMs();
      const deliveriesPerSecond = ((deliveries - last.deliveries) * 1000) / (atMs - last.atMs);
      last = { deliveries, atMs };
      if (!isStopped)
        onTick({ reading, deliveriesPerSecond, residentBytes: server?.residentBytes });
    };
    let looking: Promise<unknown> | undefined;
    const cancel = every(systemClock, 1_000, () => {
      looking ??= look()
        .catch(ignore)
        .then(() => (looking = undefined));
    });
    return () => {
      isStopped = true;
      cancel();
    };
  }
}

/** Half the cores are left for a server on the same machine. */
function defaultThreads(sockets: number): number {
  const most = Math.max(1, Math.floor(availableParallelism() / 2));
  return Math.min(most, Math.ceil(sockets / SOCKETS_PER_THREAD));
}
