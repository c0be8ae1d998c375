import { randomUUID } from 'node:crypto';
import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { ignore } from '../common/log.js';
import { messageOf } from '../protocol/errors.js';
import { type Cancel, every, stopwatchMs, systemClock } from '../runtime/index.js';
import { Crowd } from './crowd.js';
import { CURVE, Timeline } from './figures.js';
import type { Notices } from './followers.js';
import { type Reading, readMetrics, workBetween } from './metrics.js';
import { explainExhaustion, requireOpenFiles } from './open-files.js';
import type { Pace } from './pace.js';
import { DEFAULTS, type Plan } from './plan.js';
import type { Report } from './report.js';
import { SCENARIOS } from './scenarios/index.js';
import type { Check } from './scenarios/scenario.js';
import { type OwnTime, threadTimesOf, timeOwnThread } from './verdict.js';
import { inTime, Writers } from './writers.js';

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
/** For the last answered write to reach another server. */
const SHARING_MS = 500;
const LONGEST_ABSENCE_MS = 1_000;
/** To read back the log of a long run. */
const CHECK_WITHIN_MS = 300_000;

/** The sockets and writers of one scenario. Once connected, they can be measured at any number of rates. */
export class LoadRun {
  readonly plan: Plan;
  readonly #writers: Writers;
  readonly #crowd: Crowd;

  constructor({ project, threads, ...options }: PlanOptions) {
    const sockets = options.sockets ?? DEFAULTS.sockets;
    this.plan = {
      ...DEFAULTS,
      ...options,
      writers: Math.max(options.writers ?? DEFAULTS.writers, options.projects ?? 1),
      project: project ?? `load-${randomUUID().slice(0, 8)}`,
      threads: Math.min(sockets, threads ?? defaultThreads(sockets)),
    };
    requireOpenFiles(sockets + this.plan.writers);
    this.#writers = new Writers(this.plan);
    this.#crowd = new Crowd(this.plan);
  }

  get hasWritten(): boolean {
    return this.#writers.hasWritten;
  }

  /** Resolves when every socket is live. */
  async connect(onTick: (tick: Tick) => void = ignore): Promise<void> {
    const stopTicking = this.#tick(onTick);
    try {
      await this.#crowd.start();
      await this.#writers.connect();
      await this.#goLive(Math.ceil(CONNECTS_AT_ONCE / Math.max(1, this.plan.threads)));
    } catch (error) {
      throw explainExhaustion(error);
    } finally {
      stopTicking();
    }
  }

  /** Writes without measuring, so that both ends have compiled their code. */
  async warmUp(pace: Pace): Promise<void> {
    await this.#writers.write(pace);
    await this.#crowd.reach(await this.#writers.heads(), pace.signal);
  }

  /** The scenario once more, with its cut if it has one, and no figures. */
  async repeat(pace: Pace): Promise<void> {
    const { cuts } = SCENARIOS[this.plan.scenario];
    await Promise.all([this.#writers.write(pace), cuts && this.#cutAndResume(pace)]);
  }

  async measure(pace: Pace, onTick: (tick: Tick) => void = ignore): Promise<Report> {
    const crowd = this.#crowd;
    const { workload } = this.#writers;
    const before = await this.#readServer();
    const sinceMs = stopwatchMs();
    const deliveries = new Timeline(sinceMs, pace.durationMs);
    const calls = new Timeline(sinceMs, pace.durationMs);
    await crowd.each((followers) => followers.begin(sinceMs, pace.durationMs));
    await crowd.each((followers) => followers.stall(true));
    const residentBytes: number[] = [];
    const stopTicking = this.#tick((tick) => {
      if (tick.residentBytes !== undefined) residentBytes.push(tick.residentBytes);
      onTick(tick);
    });
    try {
      const [startMs, cpu, readOwnTime] = [stopwatchMs(), process.cpuUsage(), timeOwnThread()];
      workload.begin?.();
      const [{ changes, made }, resumeMs] = await Promise.all([
        this.#writers.write(pace, calls),
        SCENARIOS[this.plan.scenario].cuts ? this.#cutAndResume(pace) : undefined,
      ]);
      const writtenMs = Math.min(stopwatchMs() - startMs, pace.durationMs);
      if (this.plan.followAt) await sleep(SHARING_MS);
      // If the server can't say where a stream ends, no socket can be said to be there.
      const heads = await this.#writers.heads().catch(() => made.map(() => ({ cursor: Infinity })));
      await crowd.reach(heads);
      stopTicking();
      const { user, system } = process.cpuUsage(cpu);
      const clientCores = (user + system) / 1000 / (stopwatchMs() - startMs);
      const writers = readOwnTime();
      const [received, after] = await Promise.all([
        crowd.reception(deliveries),
        this.#readServer(),
      ]);
      await crowd.each((followers) => followers.stall(false));
      if (this.plan.slow > 0) await crowd.reach(heads);
      const { faults, notices } = await crowd.audit(made);

      const seconds = Math.max(writtenMs, received.lastDeliveryAtMs - startMs) / 1000;
      const sampled = deliveries.percentiles;
      return {
        seconds,
        changes,
        deliveries: received.deliveries,
        deliveriesPerSecond: received.deliveries / seconds,
        bytesPerDelivery: received.bytes / received.deliveries,
        latencyMs: { ...sampled, max: Math.max(sampled.max, received.worstMs) },
        callMs: calls.percentiles,
        curves: { percentiles: CURVE, latencyMs: deliveries.curve, callMs: calls.curve },
        timeline: { deliveries: deliveries.intervals, calls: calls.intervals },
        faults,
        notices,
        checks: await this.#checks(notices, resumeMs),
        lock: workload.lockFigures?.(),
        resumeMs,
        client: clientWork(clientCores, writers, received.threads),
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

  async close(): Promise<void> {
    await this.#crowd.close();
    this.#writers.close();
  }

  /** Cuts every socket a third of the way in, and times their return, all at once. */
  async #cutAndResume({ durationMs, signal }: Pace): Promise<number> {
    const pause = (pauseMs: number): Promise<void> =>
      sleep(pauseMs, undefined, { signal }).catch(ignore);
    await pause(durationMs / 3);
    await this.#crowd.each((followers) => followers.disconnect());
    await pause(Math.min(LONGEST_ABSENCE_MS, durationMs / 3));
    return this.#goLive(Infinity).catch(() => Number.NaN);
  }

  /** Returns how long it took until every socket had all that was written before. */
  async #goLive(atOnce: number): Promise<number> {
    const heads = (await this.#writers.heads()).map((head) => ({ ...head, rows: undefined }));
    const startMs = stopwatchMs();
    await this.#crowd.each((followers) => followers.connect(atOnce));
    const behind = await this.#crowd.reach(heads);
    if (behind > 0) throw new Error(`${behind} sockets connected, but were not sent the board`);
    return stopwatchMs() - startMs;
  }

  async #checks({ resynced }: Notices, resumeMs: number | undefined): Promise<Check[]> {
    const checks = await inTime(this.#writers.workload.check?.(), CHECK_WITHIN_MS).catch(
      (error: unknown) => [{ promise: `the log can be read (${messageOf(error)})`, broken: 1 }],
    );
    if (resumeMs === undefined) return checks ?? [];
    const broken = Number.isNaN(resumeMs) ? this.plan.sockets : resynced;
    return [...(checks ?? []), { promise: 'everybody resumes, with no resync', broken }];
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

function clientWork(cores: number, writers: OwnTime, followers: OwnTime[]): Report['client'] {
  const named = followers.map((time, index) => [`followers-${index + 1}`, time] as const);
  return {
    cores,
    busy: { sockets: Math.max(...followers.map(({ busy }) => busy)), writers: writers.busy },
    threadTimes: threadTimesOf({ agents: writers, ...Object.fromEntries(named) }, cores),
  };
}
