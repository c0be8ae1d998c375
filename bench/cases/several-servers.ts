// Three servers and one `nats-server` on this machine, with one replica. `announce` and `claims`
// for 6 s, with the socket on another server. Then appends to one project for 4 s, by 16 writers on
// each.
import type { ChildServer } from '../../src/load/child-server.js';
import { type Percentiles, rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import type { Figure } from '../figures.js';
import { connectLoad, measured } from '../loads.js';
import { NatsServer } from '../nats-server.js';

const RATE = 50;
const WRITERS_PER_SERVER = 16;

export default async function* severalServers(bench: Bench): AsyncIterable<Figure> {
  const nats = await NatsServer.start(bench.folder());
  bench.defer(() => nats.kill());
  const start = (): Promise<ChildServer> => bench.server({ nats: nats.url });
  const servers = [await start(), await start(), await start()] as const;

  const apart = { url: servers[0].url, followAt: servers[1].url, sockets: 1, writers: 1 };
  for (const [what, scenario] of [
    ['Announce', 'announce'],
    ['Claim', 'claims'],
  ] as const) {
    const run = await connectLoad(bench, { ...apart, scenario, overlap: 0, holdMs: 0 });
    await run.warmUp({ rate: RATE, durationMs: bench.size(3_000, 200) });
    const { latencyMs } = await measured(run, { rate: RATE, seconds: bench.size(6, 0.4) });
    await run.close();
    yield latency(what, latencyMs);
  }

  const appending = {
    scenario: 'feed',
    readsLate: false,
    project: 'shared',
    sockets: 1,
    writers: WRITERS_PER_SERVER,
  } as const;
  const runs = await Promise.all(
    servers.map(({ url }) => connectLoad(bench, { url, ...appending })),
  );
  // Each run's socket gets the others' appends too, so only the writers' figures mean anything.
  const durationMs = bench.size(4_000, 400);
  const reports = await Promise.all(runs.map((run) => run.measure({ rate: Infinity, durationMs })));
  for (const { changes, checks } of reports) {
    if (changes.answered < changes.sent) throw new Error(changes.firstRefusal ?? 'no answer');
    if (checks.some(({ broken }) => broken > 0)) throw new Error('an append was lost');
  }
  const value = reports.reduce((sum, { changes, seconds }) => sum + changes.answered / seconds, 0);
  yield { what: 'Appends to one project through three servers at once', value, unit: '/s' };
}

function latency(what: string, { p50, p95 }: Percentiles): Figure {
  return {
    what: `${what} to frame on another server, p95`,
    value: p95,
    unit: ' ms',
    detail: `p50 ${rounded(p50)} ms`,
    target: { atMost: 25 },
  };
}
