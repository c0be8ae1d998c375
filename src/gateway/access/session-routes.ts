import type { IncomingMessage } from 'node:http';
import { z } from 'zod';
import { hashOf, newSecret } from '../../common/secrets.js';
import type { JournalRef } from '../../contracts/actors.js';
import { check } from '../../protocol/check.js';
import { BoardcastError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { readJson, sendJson } from '../http/json.js';
import type { Exchange, Route } from '../http/route.js';
import { cookieFor, credentialsOf } from './credentials.js';
import type { Grant } from './grant.js';
import type { Keyring } from './keyring.js';

const SignIn = z.strictObject({ token: z.string().trim() });

/**
 * A browser can't put a header on a WebSocket or an EventSource, so it trades a token for a session.
 * Its cookie goes to every port of the host, and so holds a secret of its own, which signing out ends.
 */
export function sessionRoutes(keyring: Keyring, journal: JournalRef): Route[] {
  const describe = ({ response }: Exchange, { rights }: Grant): void =>
    sendJson(response, 200, { required: keyring.isRequired, ...rights });

  const endSession = async (request: IncomingMessage): Promise<void> => {
    const { session } = credentialsOf(request);
    if (session === undefined) return;
    const { id } = await keyring.grantFor({ session });
    if (id !== undefined) await journal.signOut(id, hashOf(session));
  };

  const beginSession = async ({ request, response }: Exchange, tokenId: string): Promise<void> => {
    // The new cookie takes the place of the last, which could then never be signed out.
    await endSession(request);
    const session = newSecret();
    await journal.signIn(tokenId, hashOf(session));
    response.setHeader('Set-Cookie', cookieFor(request.headers, session));
  };

  return [
    {
      method: 'GET',
      path: '/session',
      access: { role: 'read' },
      answer: (exchange) => describe(exchange, exchange.grant),
    },
    {
      method: 'POST',
      path: '/session',
      access: 'public',
      async answer(exchange) {
        const given = check(SignIn, await readJson(exchange.request, LIMITS.signInBytes));
        const token = keyring.tokenFor(given.token);
        const grant = await keyring.grantFor({ ...credentialsOf(exchange.request), token });
        grant.requireLive();
        if (grant.id === undefined) {
          throw new BoardcastError('unauthorized', 'this server has no tokens, and needs none');
        }
        await beginSession(exchange, grant.id);
        describe(exchange, grant);
      },
    },
    {
      method: 'POST',
      path: '/session/end',
      access: 'public',
      async answer({ request, response }) {
        await endSession(request);
        response.setHeader('Set-Cookie', cookieFor(request.headers));
        sendJson(response, 200, {});
      },
    },
  ];
}
