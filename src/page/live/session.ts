import { causeOf, refusalFromHttp, unreachable } from '../../client/refusal.js';
import { SERVER_URL } from './route.js';
import { Cell } from './cell.js';

/** What the server lets this browser do. The token itself stays in a cookie that no script reads. */
export interface Session {
  required: boolean;
  role: 'read' | 'write' | 'admin';
  projects?: string[];
  agents?: string[];
}

/** From the link that a crew prints. It works once, so it is taken out of the address. */
let link = /^#signin=(link\.[\w-]+)$/.exec(location.hash)?.[1];
if (link) history.replaceState(history.state, '', location.pathname + location.search);

export async function readSession(): Promise<Session> {
  // If it is used up, this browser is signed in already, or is asked for a token.
  if (link) await signIn(link).catch(() => {});
  link = undefined;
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

/** A `Date` header counts whole seconds and spends time on its way, so it can't tell less. */
const NOTICEABLE_SKEW_MS = 3_000;

let skewMs = 0;

/** The server's time, once a second. Leases end by its clock, not by this machine's. */
export const serverNow = new Cell(Date.now());

setInterval(tick, 1_000);

function setClockBy(response: Response): void {
  const aheadMs = Date.parse(response.headers.get('date') ?? '') - Date.now();
  skewMs = Math.abs(aheadMs) > NOTICEABLE_SKEW_MS ? aheadMs : 0;
  tick();
}

export function exactNow(): number {
  return Date.now() + skewMs;
}

function tick(): void {
  serverNow.set(exactNow());
}
