import { z } from 'zod';
import { check } from '../../protocol/check.js';
import { BoardcastError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { ACTOR_NAMES, type ActorName } from '../../runtime/actor.js';
import { type Profiled, profileThread } from '../../runtime/profiler.js';
import type { Services } from '../services.js';
import { readJson, sendJson } from './json.js';
import type { Route } from './route.js';

const Input = z.strictObject({
  seconds: z.number().positive().max(LIMITS.profileSeconds).default(10),
});

/** Samples every actor's thread at once, and answers with the text of each one's .cpuprofile. */
export function profileRoute({ neighbour }: Services): Route {
  let isRunning = false;
  const profile = async (actor: ActorName, durationMs: number): Promise<[ActorName, string]> => {
    const thread = actor === 'gateway' ? { profileThread } : neighbour<Profiled>(actor);
    return [actor, await thread.profileThread(durationMs)];
  };
  return {
    method: 'POST',
    path: '/profile',
    access: { role: 'admin', allProjects: true },
    async answer({ request, response }) {
      const { seconds } = check(Input, await readJson(request));
      if (isRunning) throw new BoardcastError('busy', 'another profile is being taken');
      isRunning = true;
      const profiles = ACTOR_NAMES.map((actor) => profile(actor, seconds * 1000));
      await Promise.allSettled(profiles);
      isRunning = false;
      sendJson(response, 200, { profiles: Object.fromEntries(await Promise.all(profiles)) });
    },
  };
}
