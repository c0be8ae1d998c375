import { requestHttp } from '#transport';
import { jsonOrNothing } from '../client/refusal.js';
import { MANIFEST } from '../common/package.js';
import { isFields } from '../protocol/json.js';

/** The only release that doesn't tell its version. */
const FIRST_RELEASE = '0.1.0';
const TIMEOUT_MS = 5_000;

export const UPGRADE_ADVICE = 'Run `boardcast stop` on its machine, and start it again.';

/** Nothing if /healthz can't be read, as when a proxy keeps it to itself. */
export async function serverVersion(url: string): Promise<string | undefined> {
  const answer = await requestHttp(`${url}/healthz`, {
    method: 'GET',
    headers: {},
    body: undefined,
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => undefined);
  const health = answer && jsonOrNothing(answer.body);
  if (!isFields(health) || !('actors' in health)) return undefined;
  return typeof health.version === 'string' ? health.version : FIRST_RELEASE;
}

export function isOutdated(version: string | undefined): boolean {
  if (version === undefined) return false;
  return version.localeCompare(MANIFEST.version, 'en', { numeric: true }) < 0;
}

export function describeServer(url: string, version: string | undefined): string {
  const which = version === undefined ? '' : `, version ${version}`;
  const age = isOutdated(version) ? `, which is older than this command (${MANIFEST.version})` : '';
  return `The server answers at ${url}${which}${age}`;
}
