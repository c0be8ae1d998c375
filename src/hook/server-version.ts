import { requestHttp } from '#transport';
import { jsonOrNothing } from '../client/refusal.js';
import { MANIFEST } from '../common/package.js';
import { isFields } from '../protocol/json.js';

const TIMEOUT_MS = 5_000;

/** Nothing if /healthz doesn't tell, as when a proxy keeps it to itself. */
export async function serverVersion(url: string): Promise<string | undefined> {
  const answer = await requestHttp(`${url}/healthz`, {
    method: 'GET',
    headers: {},
    body: undefined,
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => undefined);
  const health = answer && jsonOrNothing(answer.body);
  return isFields(health) && typeof health.version === 'string' ? health.version : undefined;
}

export function describeServer(url: string, version: string | undefined): string {
  return `The server answers at ${url}, ${version ? `version ${version}` : 'and tells no version'}`;
}

/** A command works only with a server of its own version. */
export function versionMismatch(version: string | undefined): string | undefined {
  if (version === MANIFEST.version) return undefined;
  return `This command is version ${MANIFEST.version}, and the server must be the same. Upgrade the older; for a server, run \`boardcast stop\` on its machine and start it again.`;
}
