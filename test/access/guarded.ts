import { request } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { afterAll, beforeAll } from 'vitest';
import { startActor } from '../../src/testing/index.js';
import { projectAt } from '../support/http.js';

export const bearer = (secret) => ({ authorization: `Bearer ${secret}` });

/** Makes a token on a gateway actor, and returns it with a caller that carries it. */
export async function issue(gateway, rights, project = rights.projects?.[0]) {
  const { token, secret } = await gateway.call('tokens/create', { agent: 'root', ...rights });
  const headers = bearer(secret);
  return { id: token.id, secret, headers, ...projectAt(gateway, project, headers) };
}

/** A whole server on a manual clock for one file. A token has been made, so it needs one. */
export function guardedGateway(options = {}, start = (given) => startActor('gateway', given)) {
  const shared = {};
  beforeAll(async () => {
    Object.assign(shared, await start(options));
    await issue(shared, { role: 'admin' });
  });
  afterAll(() => shared.stop?.());
  return shared;
}

/** Unlike `fetch`, it lets a test choose the Host. */
export function ask({ url }, path, { body, ...options } = {}) {
  return new Promise((resolve, reject) => {
    const method = body === undefined ? 'GET' : 'POST';
    const asked = request(url + path, { method, ...options }, (response) => {
      const { statusCode: status, headers } = response;
      readText(response).then((text) => resolve({ status, headers, text }), reject);
    });
    asked.on('error', reject).end(typeof body === 'object' ? JSON.stringify(body) : body);
  });
}

/** Returns the headers that the browser would send from now on. */
export async function signIn(server, token, headers = {}) {
  const signedIn = await ask(server, '/session', { body: { token }, headers });
  return { cookie: signedIn.headers['set-cookie'][0].split(';')[0] };
}

export const statusOf = async (server, headers) =>
  (await ask(server, '/session', { headers })).status;
