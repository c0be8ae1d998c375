import { z } from 'zod';
import { isOwnerProven } from '../../common/secrets.js';
import { requestStop } from '../../contracts/actors.js';
import { check } from '../../protocol/check.js';
import { BoardcastError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import type { Services } from '../services.js';
import { readJson, sendJson } from './json.js';
import type { Route } from './route.js';

const Input = z.strictObject({ proof: z.string() });

/** No token will do: the proof also shows that this is the server of the folder that was meant. */
export function stopRoute({ settings }: Services): Route {
  return {
    method: 'POST',
    path: '/stop',
    access: 'public',
    async answer({ request, response }) {
      const { proof } = check(Input, await readJson(request, LIMITS.signInBytes));
      if (!isOwnerProven(settings.data, proof)) {
        const message = 'only the owner of its data folder stops a server, with `boardcast stop`';
        throw new BoardcastError('forbidden', message);
      }
      sendJson(response, 200, {});
      requestStop(settings.data);
    },
  };
}
