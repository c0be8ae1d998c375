import { z } from 'zod';
import { check } from '../../protocol/check.js';
import { BoardcastError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { readJson, sendJson } from '../http/json.js';
import type { Route } from '../http/route.js';
import { cookieFor, credentialsOf } from './credentials.js';
import type { Grant, Rights } from './grant.js';
import type { Keyring } from './keyring.js';

const SignIn = z.strictObject({ token: z.string().trim() });

/** A browser can't put a header on a WebSocket or an EventSource, so it trades one for a cookie. */
export function sessionRoutes(keyring: Keyring, onSignOut: () => void): Route[] {
  const describe = ({ rights }: Grant): { required: boolean } & Rights => ({
    required: keyring.isRequired,
    ...rights,
  });
  return [
    {
      method: 'GET',
      path: '/session',
      access: { role: 'read' },
      answer: ({ response, grant }) => sendJson(response, 200, describe(grant)),
    },
    {
      method: 'POST',
      path: '/session',
      access: 'public',
      async answer({ request, response }) {
        const { token } = check(SignIn, await readJson(request, LIMITS.signInBytes));
        if (!keyring.isRequired) {
          throw new BoardcastError('unauthorized', 'this server has no tokens, and needs none');
        }
        const grant = await keyring.grantFor({ secret: token });
        grant.requireLive();
        response.setHeader('Set-Cookie', cookieFor(request.headers, token));
        sendJson(response, 200, describe(grant));
      },
    },
    {
      method: 'POST',
      path: '/session/end',
      access: 'public',
      async answer({ request, response }) {
        if (await keyring.signOut(credentialsOf(request.headers))) onSignOut();
        response.setHeader('Set-Cookie', cookieFor(request.headers));
        sendJson(response, 200, {});
      },
    },
  ];
}
