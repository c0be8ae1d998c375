import { createHistogram } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { workerFile } from '../common/package.js';
import { type ActorSystem, type Ref, startActors, type SupervisorEvent } from '../runtime/index.js';
import type { StreamPosition } from './continuity.js';
import { readMessage } from './digest.js';
import {
  type Faults,
  FOLLOWERS,
  followersChild,
  type Notices,
  type Progress,
  type Reception,
} from './followers.js';
import { type Plan, rolesOf } from './plan.js';

const POLL_MS = 25;
/** Waiting for sockets to catch up ends when nothing has come for so long, or in any case. */
const TIMEOUT = { quietMs: 5_000, totalMs: 60_000 };

/** All the sockets of a run: some followers on each thread, and their figures added up. */
export class Crowd {
  readonly #systems: ActorSystem[] = [];
  #failure: Error | undefined;

  async start(plan: Plan): Promise<void> {
    const thread = plan.rival?.workerFile ?? workerFile('load');
    const roles = rolesOf(plan);
    const share = Math.ceil(roles.length / plan.threads);
    // A thread that is started again has lost its sockets, so the run is void.
    const onEvent = (event: SupervisorEvent): void => {
      if (event.type === 'died') this.#failure ??= new Error(`a load thread died: ${event.cause}`);
    };
    const starting = Array.from({ length: Math.ceil(roles.length / share) }, async (_, index) => {
      const data = { plan, roles: roles.slice(index * share, (index + 1) * share) };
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

  async progress(position: StreamPosition = {}): Promise<Progress> {
    return sumOf(await this.each((followers) => followers.progress(position)));
  }

  /** Waits for every reading socket to get there. Returns how many did not. */
  async reach(position: StreamPosition, signal?: AbortSignal): Promise<number> {
    const startMs = performance.now();
    let last = { bytes: -1, atMs: startMs };
    for (;;) {
      const { behind, bytes } = await this.progress(position);
      const nowMs = performance.now();
      if (bytes !== last.bytes) last = { bytes, atMs: nowMs };
      const isHopeless = nowMs - last.atMs > TIMEOUT.quietMs || nowMs - startMs > TIMEOUT.totalMs;
      if (behind === 0 || isHopeless || signal?.aborted) return behind;
      await sleep(POLL_MS);
    }
  }

  async reception(): Promise<Reception> {
    const parts = await this.each((followers) => followers.reception());
    const latencies = createHistogram();
    for (const part of parts) latencies.add(part.latencies);
    const most = (name: 'worstMs' | 'lastDeliveryAtMs' | 'busy'): number =>
      Math.max(...parts.map((part) => part[name]));
    return {
      ...sumOf(parts.map(({ deliveries, bytes }) => ({ deliveries, bytes }))),
      latencies,
      worstMs: most('worstMs'),
      lastDeliveryAtMs: most('lastDeliveryAtMs'),
      busy: most('busy'),
    };
  }

  async audit(
    position: StreamPosition,
    least: number,
    most: number,
  ): Promise<{ faults: Faults; notices: Notices }> {
    const parts = await this.each((followers) => followers.audit(position, least, most));
    return {
      faults: sumOf(parts.map(({ faults }) => faults)),
      notices: sumOf(parts.map(({ notices }) => notices)),
    };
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
