import { randomUUID } from 'node:crypto';
import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { ignore } from '../common/log.js';
import { invalid, messageOf } from '../protocol/errors.js';
import { type Cancel, every, stopwatchMs, systemClock } from '../runtime/index.js';
import { Crowd } from './crowd.js';
import { CURVE, Timeline } from './figures.js';
import type { Notices } from './followers.js';
import {
  type OwnTime,
  readMetrics,
  type Scrape,
  threadTimesOf,
  timeOwnThread,
  workBetween,
} from './metrics.js';
import { explainExhaustion, requireOpenFiles } from './open-files.js';
import type { Pace } from './pace.js';
import { DEFAULTS, hasScenario, type Plan, streamsOf } from './plan.js';
import type { Report } from './report.js';
import type { Check, Script } from './scenarios/scenario.js';
import { breakdownOf } from './stages.js';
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
const JOIN_EVERY_MS = 20;
const LONGEST_ABSENCE_MS = 1_000;
/** To read back the log of a long run. */
const CHECK_WITHIN_MS = 300_000;

/** The sockets and writers of one plan. Once connected, they can be measured at any number of rates. */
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
    const streams = streamsOf(this.plan).length;
    if (streams > Math.max(sockets, this.plan.projects))
      throw invalid('sockets', `must be at least ${streams}, one for each stream of the mix`);
    requireOpenFiles(sockets + this.plan.writers);
    this.#writers = new Writers(this.plan);
    this.#crowd = new Crowd(this.plan);
  }

  /** The name of an agent that has written, if one has. */
  get wroteAs(): string | undefined {
    return this.#writers.wroteAs;
  }

  /** Resolves when the board is filled, and every socket that begins is live. */
  async connect({
    script,
    onTick = ignore,
    signal,
  }: {
    script?: Script | undefined;
    onTick?: (tick: Tick) => void;
    signal?: AbortSignal;
  } = {}): Promise<void> {
    const stopTicking = this.#tick(onTick);
    try {
      await this.#crowd.start();
      await this.#writers.connect(script, signal);
      await this.#goLive(this.#connectsAtOnce, 0);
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
    await Promise.all([this.#writers.write(pace), this.#cutAndResume(pace)]);
  }

  async measure(pace: Pace, onTick: (tick: Tick) => void = ignore): Promise<Report> {
    const crowd = this.#crowd;
    const { workloads } = this.#writers;
    const before = await this.#readServer();
    const sinceMs = stopwatchMs();
    const deliveries = new Timeline(sinceMs, pace.durationMs);
    const calls = new Timeline(sinceMs, pace.durationMs);
    await crowd.each((followers) => followers.begin(sinceMs, pace.durationMs));
    await crowd.each((followers) => followers.stall(true));
    const ticks: Tick[] = [];
    const stopTicking = this.#tick((tick) => {
      ticks.push(tick);
      onTick(tick);
    });
    try {
      const [startMs, cpu, readOwnTime] = [stopwatchMs(), process.cpuUsage(), timeOwnThread()];
      for (const workload of workloads) workload.begin?.();
      const [{ changes, made, turns, late }, pings, resumeMs, joinChecks] = await Promise.all([
        this.#writers.write(pace, calls),
        this.#writers.ping(pace),
        this.#cutAndResume(pace),
        this.#letJoin(pace),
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
      const memory = [before, ...ticks, after].flatMap((it) => it?.residentBytes ?? []);
      const timed = {
        latencyMs: { ...sampled, max: Math.max(sampled.max, received.worstMs) },
        lateMs: late.percentiles,
        pingMs: pings.percentiles,
        server: before &&
          after && {
            ...workBetween(before, after),
            residentBytes: memory,
            peakBytes: memory.reduce((most, bytes) => Math.max(most, bytes)),
          },
      };
      return {
        seconds,
        changes,
        deliveries: received.deliveries,
        deliveriesPerSecond: received.deliveries / seconds,
        bytesPerDelivery: received.bytes / received.deliveries,
        ...timed,
        breakdownMs: breakdownOf(this.plan, timed),
        silenceMs: received.silenceMs,
        callMs: calls.percentiles,
        scenarios: Object.fromEntries(
          Array.from(turns, ([name, its]) => [name, { turns: its.count, callMs: its.percentiles }]),
        ),
        streams: await crowd.costs(),
        curves: { percentiles: CURVE, latencyMs: deliveries.curve, callMs: calls.curve },
        timeline: { deliveries: deliveries.intervals, calls: calls.intervals },
        faults,
        notices,
        checks: [...(await this.#checks(notices, resumeMs)), ...joinChecks],
        lock: workloads.find((it) => 'lockFigures' in it)?.lockFigures?.(),
        resumeMs,
        client: clientWork(clientCores, writers, received.threads),
      };
    } finally {
      stopTicking();
    }
  }

  async close(): Promise<void> {
    await this.#crowd.close();
    this.#writers.close();
  }

  get #connectsAtOnce(): number {
    return Math.ceil(CONNECTS_AT_ONCE / Math.max(1, this.plan.threads));
  }

  /** On a ramp of sockets. One that is refused ends the ramp, and not the measurement. */
  async #letJoin({ durationMs, signal }: Pace): Promise<Check[]> {
    const startMs = stopwatchMs();
    try {
      for (let progress = 0; this.plan.firstSockets && progress < 1 && !signal?.aborted;) {
        await sleep(JOIN_EVERY_MS);
        progress = (stopwatchMs() - startMs) / durationMs;
        await this.#crowd.each((followers) => followers.connect(this.#connectsAtOnce, progress));
      }
      return [];
    } catch (error) {
      const cause = messageOf(explainExhaustion(error));
      return [{ promise: `every socket can join (${cause})`, broken: 1 }];
    }
  }

  /** In `reconnect`, cuts every socket a third of the way in, and times their return, all at once. */
  async #cutAndResume({ durationMs, signal }: Pace): Promise<number | undefined> {
    if (!hasScenario(this.plan, 'reconnect')) return undefined;
    const pause = (pauseMs: number): Promise<void> =>
      sleep(pauseMs, undefined, { signal }).catch(ignore);
    await pause(durationMs / 3);
    await this.#crowd.each((followers) => followers.disconnect());
    await pause(Math.min(LONGEST_ABSENCE_MS, durationMs / 3));
    return this.#goLive(Infinity, 1).catch(() => Number.NaN);
  }

  /** Returns how long it took until every socket had all that was written before. */
  async #goLive(atOnce: number, progress: number): Promise<number> {
    const heads = (await this.#writers.heads()).map((head) => ({ ...head, rows: undefined }));
    const startMs = stopwatchMs();
    await this.#crowd.each((followers) => followers.connect(atOnce, progress));
    const behind = await this.#crowd.reach(heads);
    if (behind > 0) throw new Error(`${behind} sockets connected, but were not sent the board`);
    return stopwatchMs() - startMs;
  }

  async #checks({ resynced }: Notices, resumeMs: number | undefined): Promise<Check[]> {
    const checking = this.#writers.workloads.map(
      async (workload) => (await workload.check?.()) ?? [],
    );
    const checks = await inTime(Promise.all(checking), CHECK_WITHIN_MS).then(
      (all) => all.flat(),
      (error: unknown) => [{ promise: `the log can be read (${messageOf(error)})`, broken: 1 }],
    );
    if (resumeMs === undefined) return checks;
    const broken = Number.isNaN(resumeMs) ? this.plan.sockets : resynced;
    return [...checks, { promise: 'everybody resumes, with no resync', broken }];
  }

  /** A token may not be good for `/metrics`, and the client's own figures stand without it. */
  #readServer(): Promise<Scrape | undefined> {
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
