import { createHistogram } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { MessageChannel, type MessagePort } from 'node:worker_threads';
import { type Endpoint, type Remote, wrap } from 'comlink';
import { Piscina } from 'piscina';
import { logFault } from '../../common/log.js';
import { workerFile } from '../../common/package.js';
import type { Audience, AudienceTask, Faults, Notices, Progress, Reception } from './audience.js';
import type { Place } from './continuity.js';
import { type Plan, rolesOf } from './plan.js';

const POLL_MS = 25;
/** Waiting for sockets to catch up ends when nothing has come for so long, or in any case. */
const PATIENCE = { quietMs: 5_000, totalMs: 60_000 };

/** All the sockets of a run: an audience on each thread of a pool, and their figures added up. */
export class Crowd {
  readonly #pool: Piscina;
  readonly #links: { port: MessagePort; audience: Remote<Audience> }[] = [];
  readonly #tasks: Promise<unknown>[] = [];

  constructor(plan: Plan) {
    const { threads } = plan;
    const filename = plan.rival?.workerFile ?? workerFile('load');
    this.#pool = new Piscina({
      filename,
      minThreads: threads,
      maxThreads: threads,
      atomics: 'disabled',
    });
    const roles = rolesOf(plan);
    const share = Math.ceil(roles.length / threads);
    for (let start = 0; start < roles.length; start += share) {
      const { port1, port2 } = new MessageChannel();
      const link = { port: port1, audience: wrap<Audience>(port1 as unknown as Endpoint) };
      const task: AudienceTask = { plan, roles: roles.slice(start, start + share), port: port2 };
      const running = this.#pool.run(task, { transferList: [port2] as never });
      this.#links.push(link);
      this.#tasks.push(running.catch((error: unknown) => logFault('a load thread failed', error)));
    }
  }

  each<Result>(ask: (audience: Remote<Audience>) => Promise<Result>): Promise<Result[]> {
    return Promise.all(this.#links.map(({ audience }) => ask(audience)));
  }

  async progress(place: Place = {}): Promise<Progress> {
    return sumOf(await this.each((audience) => audience.progress(place)));
  }

  /** Waits for every reading socket to get there. Returns how many did not. */
  async reach(place: Place, signal?: AbortSignal): Promise<number> {
    const startMs = performance.now();
    let last = { bytes: -1, atMs: startMs };
    for (;;) {
      const { behind, bytes } = await this.progress(place);
      const nowMs = performance.now();
      if (bytes !== last.bytes) last = { bytes, atMs: nowMs };
      const isHopeless = nowMs - last.atMs > PATIENCE.quietMs || nowMs - startMs > PATIENCE.totalMs;
      if (behind === 0 || isHopeless || signal?.aborted) return behind;
      await sleep(POLL_MS);
    }
  }

  async reception(): Promise<Reception> {
    const parts = await this.each((audience) => audience.reception());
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
    place: Place,
    least: number,
    most: number,
  ): Promise<{ faults: Faults; notices: Notices }> {
    const parts = await this.each((audience) => audience.audit(place, least, most));
    return {
      faults: sumOf(parts.map(({ faults }) => faults)),
      notices: sumOf(parts.map(({ notices }) => notices)),
    };
  }

  async close(): Promise<void> {
    for (const { port } of this.#links) port.close();
    await Promise.all(this.#tasks);
    await this.#pool.destroy();
  }
}

function sumOf<Name extends string>(parts: Record<Name, number>[]): Record<Name, number> {
  return parts.reduce((sum, part) => {
    for (const name of Object.keys(part) as Name[]) sum[name] += part[name];
    return sum;
  });
}
