// What an operator does to the whole server: back it up, profile it and stop it.
import { open, rm } from 'node:fs/promises';
import type { ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { z } from 'zod';
import { lazily } from '../../common/lazy.js';
import { ignore } from '../../common/log.js';
import { isOwnerProven } from '../../common/secrets.js';
import { requestStop } from '../../contracts/actors.js';
import type { Costs, JournalGauges } from '../../contracts/counters.js';
import { check } from '../../protocol/check.js';
import { BoardcastError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { every, systemClock } from '../../runtime/index.js';
import { countCosts } from '../costs.js';
import type { Services } from '../services.js';
import { readJson, sendJson } from './json.js';
import type { Route } from './route.js';

export function adminRoutes(services: Services): Route[] {
  return [backupRoute(services), profileRoute(services), stopRoute(services)];
}

/** A caller that stops reading must not keep the next backup out for ever. */
const STALLED_MS = 60_000;

/** The backup is the answer, so no caller ever names a path on the server. */
function backupRoute({ neighbours }: Services): Route {
  let running: ServerResponse | undefined;
  return {
    method: 'POST',
    path: '/backup',
    access: { role: 'admin', allProjects: true },
    async answer({ request, response }) {
      check(z.strictObject({}), await readJson(request));
      if (running && !running.writableEnded) {
        throw new BoardcastError('busy', 'another backup is being taken');
      }
      running = response;
      try {
        const path = await neighbours.journal.backUp();
        // Once it is open it needs no name, and nothing is left behind however this ends.
        const file = await open(path).finally(() => rm(path, { force: true }));
        const { size } = await file.stat();
        // Told its end, the answer has ended by the time that its caller can ask for another.
        const content = file.createReadStream({ end: size - 1 });
        if (response.headersSent) return void content.destroy();
        response.setTimeout(STALLED_MS, () => response.destroy());
        response.writeHead(200, {
          'Content-Type': 'application/gzip',
          'Content-Length': size,
          'Cache-Control': 'no-store',
        });
        await pipeline(content, response).catch(ignore);
      } finally {
        if (running === response) running = undefined;
      }
    },
  };
}

const Profile = z.strictObject({
  seconds: z.number().positive().max(LIMITS.profileSeconds).default(10),
});

const LOOKS_AT_QUEUES = 5;

/**
 * Samples every thread at once. It names the longest queue and the costliest streams too, which no
 * metric's label may.
 */
function profileRoute(services: Services): Route {
  const { neighbours, threads } = services;
  const profiler = lazily(() => import('../profiler.js'));
  let isRunning = false;
  return {
    method: 'POST',
    path: '/profile',
    access: { role: 'admin', allProjects: true },
    async answer({ request, response }) {
      const { seconds } = check(Profile, await readJson(request));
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

const Stop = z.strictObject({ proof: z.string() });

/** No token will do: the proof also shows that this is the server of the folder that was meant. */
function stopRoute({ settings }: Services): Route {
  return {
    method: 'POST',
    path: '/stop',
    access: 'public',
    async answer({ request, response }) {
      const { proof } = check(Stop, await readJson(request, LIMITS.signInBytes));
      if (!isOwnerProven(settings.data, proof)) {
        const message = 'only the owner of its data folder stops a server, with `boardcast stop`';
        throw new BoardcastError('forbidden', message);
      }
      sendJson(response, 200, {});
      requestStop(settings.data);
    },
  };
}
