import { z } from 'zod';
import { lazily } from '../../common/lazy.js';
import { ignore } from '../../common/log.js';
import type { Costs, JournalGauges } from '../../contracts/counters.js';
import { check } from '../../protocol/check.js';
import { BoardcastError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { every, systemClock } from '../../runtime/index.js';
import { countCosts } from '../costs.js';
import type { Services } from '../services.js';
import { readJson, sendJson } from './json.js';
import type { Route } from './route.js';

const Input = z.strictObject({
  seconds: z.number().positive().max(LIMITS.profileSeconds).default(10),
});

const LOOKS_AT_QUEUES = 5;

/** Samples every thread at once. It names the longest queue and the costliest streams too, which no metric's label may. */
export function profileRoute(services: Services): Route {
  const { neighbours, threads } = services;
  const profiler = lazily(() => import('../profiler.js'));
  let isRunning = false;
  return {
    method: 'POST',
    path: '/profile',
    access: { role: 'admin', allProjects: true },
    async answer({ request, response }) {
      const { seconds } = check(Input, await readJson(request));
      const { profileThreads } = await profiler();
      if (isRunning) throw new BoardcastError('busy', 'another profile is being taken');
      isRunning = true;
      let longestQueue: JournalGauges['longestQueue'];
      const keepLongest = ({ longestQueue: queue }: JournalGauges): void => {
        if ((queue?.waiters ?? 0) > (longestQueue?.waiters ?? 0)) longestQueue = queue;
      };
      const stopLooking = every(systemClock, (seconds * 1000) / LOOKS_AT_QUEUES, () => {
        neighbours.journal.gauges().then(keepLongest, ignore);
      });
      const endCosts = countCosts(services);
      let profiles: Record<string, string>;
      let costs: Costs;
      try {
        profiles = await profileThreads(threads, seconds * 1000);
      } finally {
        costs = endCosts();
        stopLooking();
        isRunning = false;
      }
      sendJson(response, 200, { profiles, longestQueue, costs });
    },
  };
}
