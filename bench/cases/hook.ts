import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { MAIN_FILE } from '../../src/agents/launcher.js';
import { BoardcastClient } from '../../src/client/index.js';
import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import { type Figure, percentile } from '../figures.js';

interface Start {
  words: string[];
  file?: (round: number) => string;
  exitCode: number;
  timesMs: number[];
}

export default async function* hook(bench: Bench): AsyncIterable<Figure> {
  const { url } = await bench.server();
  const cwd = bench.folder();
  execFileSync('git', ['init', '--quiet'], { cwd });
  const client = new BoardcastClient({ url });
  await client.call('claims/acquire', { agent: 'editor', paths: ['own/**'] });
  await client.call('claims/acquire', { agent: 'rival', paths: ['held'] });

  const edit = (file: Start['file'], exitCode = 0): Start => {
    return { words: [MAIN_FILE, 'hook'], file, exitCode, timesMs: [] };
  };
  const bare: Start = { words: ['-e', '0'], exitCode: 0, timesMs: [] };
  const edits = {
    'a free file': edit((round) => `free/${round}.ts`),
    'a file in its own claim': edit(() => 'own/a.ts'),
    'a held file': edit(() => 'held/a.ts', 2),
  };
  const env = { BOARDCAST_URL: url, BOARDCAST_AGENT: 'editor', BOARDCAST_STRICT: '1' };

  // In turns, so that a busy spell of the machine falls on all alike.
  for (let round = 0; round < bench.size(40, 1); round++) {
    for (const { words, file, exitCode, timesMs } of [bare, ...Object.values(edits)]) {
      const tool = { tool_name: 'Edit', tool_input: { file_path: join(cwd, file?.(round) ?? '') } };
      const input = JSON.stringify({ hook_event_name: 'PreToolUse', cwd, ...tool });
      const startMs = performance.now();
      const { status, stderr } = spawnSync(process.execPath, words, { env, input });
      timesMs.push(performance.now() - startMs);
      if (status !== exitCode) throw new Error(`the hook gave ${status}: ${stderr.toString()}`);
    }
  }

  const bareMs = percentile(bare.timesMs, 0.5);
  for (const [what, { timesMs }] of Object.entries(edits)) {
    const hookMs = percentile(timesMs, 0.5);
    yield {
      what: `The edit hook on ${what}, over a bare \`node -e 0\`, median`,
      value: hookMs - bareMs,
      unit: ' ms',
      detail: `${rounded(hookMs)} ms against ${rounded(bareMs)} ms`,
      target: { atMost: 60 },
    };
  }
}
