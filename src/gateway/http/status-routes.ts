import { lazily } from '../../common/lazy.js';
import { MANIFEST } from '../../common/package.js';
import { messageOf } from '../../protocol/errors.js';
import { openApiDocument } from '../../protocol/openapi.js';
import type { Sources } from '../../protocol/rows.js';
import type { Clock } from '../../runtime/index.js';
import type { Services } from '../services.js';
import { sendJson } from './json.js';
import type { Route } from './route.js';

const ANSWER_WITHIN_MS = 2_000;

export function statusRoutes(services: Services): Route[] {
  // Loaded at the first scrape, so that a server that nobody scrapes doesn't carry the library.
  const registry = lazily(async () => (await import('../metrics.js')).createRegistry(services));
  return [
    {
      method: 'GET',
      path: '/healthz',
      access: 'public',
      async answer({ response }) {
        const sources: Sources = {};
        const actors = await healthOfActors(services, (more) => Object.assign(sources, more));
        const ok = Object.values(actors).every((health) => health.ok);
        // A full disk leaves it at 200: reads are still served, and a restart would not help.
        sendJson(response, ok ? 200 : 503, { ok, version: MANIFEST.version, actors, sources });
      },
    },
    {
      method: 'GET',
      path: '/metrics',
      access: { role: 'read', allProjects: true },
      async answer({ response }) {
        const loaded = await registry();
        const text = await loaded.metrics();
        response.writeHead(200, { 'Content-Type': loaded.contentType }).end(text);
      },
    },
    {
      method: 'GET',
      path: '/openapi.json',
      access: { role: 'read' },
      answer: ({ response }) => sendJson(response, 200, openApiDocument()),
    },
  ];
}

async function healthOfActors(
  { neighbours, clock, counters }: Services,
  onAnswer: (sources: Sources) => void,
): Promise<Sources> {
  const names = Object.keys(neighbours) as (keyof typeof neighbours)[];
  const asked = names.map(async (name) => {
    const ping: Promise<Sources> = neighbours[name].ping();
    return [name, await healthOf(ping.then(onAnswer), clock)];
  });
  const actors = Object.fromEntries(await Promise.all(asked)) as Sources;
  const stillMs = counters.get('commit.stillMs');
  if (stillMs >= ANSWER_WITHIN_MS) {
    actors.journal = { ok: false, reason: `a commit has not reached the disk in ${stillMs} ms` };
  }
  return { ...actors, gateway: { ok: true } };
}

function healthOf(ping: Promise<void>, clock: Clock): Promise<Sources[string]> {
  return new Promise((resolve) => {
    const reason = `no answer within ${ANSWER_WITHIN_MS} ms`;
    const cancelTimer = clock.after(ANSWER_WITHIN_MS, () => resolve({ ok: false, reason }));
    void ping
      .then(() => resolve({ ok: true }))
      .catch((error: unknown) => resolve({ ok: false, reason: messageOf(error) }))
      .finally(cancelTimer);
  });
}
