import { z } from 'zod';
import { profileThread } from '../../common/profiler.js';
import { ACTOR_NAMES, type ActorName } from '../../contracts/actors.js';
import { check } from '../../protocol/check.js';
import { BoardcastError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import type { Services } from '../services.js';
import { readJson, sendJson } from './json.js';
import type { Route } from './route.js';

const Input = z.strictObject({
  seconds: z.number().positive().max(LIMITS.profileSeconds).default(10),
});

/** Samples every actor's thread at once, and answers with the text of each one's .cpuprofile. */
export function profileRoute({ neighbours }: Services): Route {
  let isRunning = false;
  const profile = async (actor: ActorName, durationMs: number): Promise<[ActorName, string]> => {
    const take = actor === 'gateway' ? profileThread : neighbours[actor].profile;
    return [actor, await take(durationMs)];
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
