// `load --max-regression` must pass equal runs, each on a fresh server, and fail a doubled latency.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { rounded } from '../../src/load/figures.js';
import type { Report } from '../../src/load/report.js';
import type { Bench } from '../bench.js';
import { type Command, type Relay, startCommand, startProxy } from '../commands.js';
import type { Figure } from '../figures.js';

type Json = Report & { failures: string[] };

export default async function* gate(bench: Bench): AsyncIterable<Figure> {
  const file = join(bench.folder(), 'baseline.json');
  const gated = ['--baseline', file, '--max-regression', '25%'];
  const { text, json } = await run(bench, 0, []);
  writeFileSync(file, text);

  const rounds = [
    { what: 'Equal runs that pass', count: bench.size(20, 1), delayMs: 0, code: 0 },
    {
      what: 'Runs with a doubled latency that fail',
      count: bench.size(3, 1),
      delayMs: json.latencyMs.p50,
      code: 1,
    },
  ];
  for (const { what, count, delayMs, code } of rounds) {
    const runs = [];
    while (runs.length < count) runs.push(await run(bench, delayMs, gated));
    const p50s = runs.map((it) => it.json.latencyMs.p50);
    yield {
      what: `${what} a gate of 25%`,
      value: runs.filter((it) => it.code === code).length,
      unit: ` of ${count}`,
      detail: `p50 from ${rounded(Math.min(...p50s))} to ${rounded(Math.max(...p50s))} ms, against ${rounded(json.latencyMs.p50)} ms`,
      target: { atLeast: count },
    };
  }
}

async function run(bench: Bench, delayMs: number, flags: string[]): Command<Json>['ended'] {
  const server = await bench.server();
  const held: Relay = (send) => (delayMs > 0 ? void setTimeout(send, delayMs) : send());
  const url = await startProxy(bench, server.url, held, (send) => send());
  const words = `load --sockets 20 --duration 2s --url ${url}`.split(' ');
  const result = await startCommand<Json>(bench, [...words, ...flags]).ended;
  await server.stop();
  return result;
}
