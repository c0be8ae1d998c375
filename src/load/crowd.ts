import { setTimeout as sleep } from 'node:timers/promises';
import { workerFile } from '../common/package.js';
import type { StreamCost } from '../contracts/counters.js';
import { type ActorSystem, type Ref, startActors, type SupervisorEvent } from '../runtime/index.js';
import type { StreamPosition } from './continuity.js';
import { readMessage } from './digest.js';
import type { Timeline } from './figures.js';
import {
  type Faults,
  FOLLOWERS,
  followersChild,
  type Notices,
  type Progress,
  type Reception,
} from './followers.js';
import type { OwnTime } from './metrics.js';
import { type Plan, seatsOf, streamsOf } from './plan.js';
import type { Made } from './writers.js';

const POLL_MS = 25;
/** Waiting for sockets to catch up ends when nothing has come for so long, or in any case. */
const TIMEOUT = { quietMs: 5_000, totalMs: 60_000 };

/** All the sockets of a run: some followers on each thread, and their figures added up. */
export class Crowd {
  readonly #systems: ActorSystem[] = [];
  readonly #plan: Plan;
  #failure: Error | undefined;

  constructor(plan: Plan) {
    this.#plan = plan;
  }

  async start(): Promise<void> {
    const plan = this.#plan;
    const thread = plan.threads === 0 ? undefined : (plan.rival?.workerFile ?? workerFile('load'));
    const seats = seatsOf(plan);
    const share = Math.ceil(seats.length / Math.max(1, plan.threads));
    // A thread that is started again has lost its sockets, so the run is void.
    const onEvent = (event: SupervisorEvent): void => {
      if (event.type === 'died') this.#failure ??= new Error(`a load thread died: ${event.cause}`);
    };
    const starting = Array.from({ length: Math.ceil(seats.length / share) }, async (_, index) => {
      const data = { plan, seats: seats.slice(index * share, (index + 1) * share) };
      const child = { ...followersChild(readMessage), thread };
      this.#systems.push(await startActors([child], { data, onEvent }));
    });
    await Promise.allSettled(starting);
    await Promise.all(starting);
  }

  each<Result>(ask: (followers: Ref<typeof FOLLOWERS>) => Promise<Result>): Promise<Result[]> {
    if (this.#failure) return Promise.reject(this.#failure);
    return Promise.all(this.#systems.map((system) => ask(system.ref(FOLLOWERS))));
  }

  async progress(): Promise<Progress> {
    return sumOf(await this.each((followers) => followers.progress()));
  }

  /** Waits for every reading socket to get to its stream's position. Returns how many did not. */
  async reach(positions: StreamPosition[], signal?: AbortSignal): Promise<number> {
    await this.each((followers) => followers.aimAt(positions));
    const startMs = performance.now();
    let last = { bytes: -1, atMs: startMs };
    for (;;) {
      const { behind, differing, bytes } = await this.progress();
      const nowMs = performance.now();
      if (bytes !== last.bytes) last = { bytes, atMs: nowMs };
      const quietMs = behind > 0 ? TIMEOUT.quietMs : this.#plan.settleMs;
      const isHopeless = nowMs - last.atMs >= quietMs || nowMs - startMs > TIMEOUT.totalMs;
      if (behind + differing === 0 || isHopeless || signal?.aborted) return behind;
      await sleep(POLL_MS);
    }
  }

  /** Adds what every thread has timed to `timeline`. */
  async reception(
    timeline: Timeline,
  ): Promise<Omit<Reception, 'timeline' | 'thread'> & { threads: OwnTime[] }> {
    const parts = await this.each((followers) => followers.reception());
    for (const part of parts) timeline.add(part.timeline);
    const most = (name: 'worstMs' | 'silenceMs' | 'lastDeliveryAtMs'): number =>
      Math.max(...parts.map((part) => part[name]));
    return {
      ...sumOf(parts.map(({ deliveries, bytes }) => ({ deliveries, bytes }))),
      worstMs: most('worstMs'),
      silenceMs: most('silenceMs'),
      lastDeliveryAtMs: most('lastDeliveryAtMs'),
      threads: parts.map(({ thread }) => thread),
    };
  }

  async audit(made: Made[]): Promise<{ faults: Faults; notices: Notices }> {
    const parts = await this.each((followers) => followers.audit(made));
    return {
      faults: sumOf(parts.map(({ faults }) => faults)),
      notices: sumOf(parts.map(({ notices }) => notices)),
    };
  }

  /** The costliest first. */
  async costs(): Promise<StreamCost[]> {
    const { frames, encoding, transport } = this.#plan;
    const threads = await this.each((followers) => followers.costs());
    const costs = streamsOf(this.#plan).map(({ project, follow }, index) => {
      const parts = threads.flatMap((its) => its[index] ?? []);
      return {
        project,
        follow,
        frames: follow === 'blackboard' ? frames : undefined,
        encoding: transport === 'sse' ? transport : encoding,
        ...sumOf(parts.map(({ followers, bytes, behind }) => ({ followers, bytes, behind }))),
        largestBytes: Math.max(...parts.map(({ largestBytes }) => largestBytes)),
        lagMs: Math.max(...parts.map(({ lagMs }) => lagMs)),
      };
    });
    return costs.sort((left, right) => right.bytes - left.bytes);
  }

  async close(): Promise<void> {
    await Promise.all(this.#systems.map((system) => system.stop()));
  }
}

function sumOf<Name extends string>(parts: Record<Name, number>[]): Record<Name, number> {
  return parts.reduce((sum, part) => {
    for (const name of Object.keys(part) as Name[]) sum[name] += part[name];
    return sum;
  });
}
