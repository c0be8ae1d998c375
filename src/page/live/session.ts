import { causeOf, refusalFromHttp, unreachable } from '../../client/refusal.js';
import { setClockBy } from './clock.js';
import { SERVER_URL } from './place.js';

/** What the server lets this browser do. The token itself stays in a cookie that no script reads. */
export interface Session {
  required: boolean;
  role: 'read' | 'write' | 'admin';
  projects?: string[];
  agents?: string[];
}

export async function readSession(): Promise<Session> {
  const response = await request('/session');
  setClockBy(response);
  return (await response.json()) as Session;
}

export async function signIn(token: string): Promise<void> {
  await request('/session', { token });
}

export async function signOut(): Promise<void> {
  await request('/session/end', {});
}

async function request(path: string, input?: object): Promise<Response> {
  const headers = { 'content-type': 'application/json' };
  const write = input && { method: 'POST', headers, body: JSON.stringify(input) };
  const signal = AbortSignal.timeout(10_000);
  const response = await fetch(SERVER_URL + path, { ...write, signal }).catch((error: unknown) => {
    throw unreachable(SERVER_URL, causeOf(error));
  });
  if (!response.ok) throw refusalFromHttp(SERVER_URL, response.status, await response.text());
  return response;
}
