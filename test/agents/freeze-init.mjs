// Freezes what a released build's `init` writes, for released-init.test.ts:
//   node test/agents/freeze-init.mjs BUILD/dist/boardcast.cjs > test/fixtures/init/COMMIT.json
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';

const SCENES = {
  everyClient: { before: {}, flags: '--client all' },
  ownHook: {
    before: { '.git/hooks/pre-commit': '#!/usr/bin/env node\nconsole.error("own hook ran");\n' },
    flags: '--client claude --strict --url http://board.example:7420',
  },
  preCommit: { before: { '.pre-commit-config.yaml': 'repos:\n  - repo: meta\n' } },
  lefthook: {
    before: {
      'lefthook.toml': 'colors = false\n',
      'lefthook-local.yaml': 'pre-commit:\n  parallel: true\n',
    },
  },
};

function filesOf({ before, flags = '--client claude' }) {
  const home = fs.mkdtempSync(join(tmpdir(), 'freeze-'));
  const cwd = join(home, 'shop');
  fs.symlinkSync(resolve(process.argv[2]), join(home, 'boardcast'));
  fs.symlinkSync(process.execPath, join(home, 'node'));
  const env = { HOME: home, PATH: `${home}:/usr/bin:/bin` };
  execFileSync('git', ['init', '--quiet', '--template=', cwd], { env });
  const list = () => fs.readdirSync(cwd, { recursive: true, encoding: 'utf8' }).sort();
  const ofGit = list();
  for (const [file, text] of Object.entries(before)) {
    fs.mkdirSync(dirname(join(cwd, file)), { recursive: true });
    fs.writeFileSync(join(cwd, file), text, { mode: 0o755 });
  }
  execFileSync('boardcast', ['init', '--project', 'shop', ...flags.split(' ')], { cwd, env });
  const after = list()
    .filter((file) => !ofGit.includes(file) && fs.statSync(join(cwd, file)).isFile())
    .filter((file) => file !== '.git/boardcast-host')
    .map((file) => [file, fs.readFileSync(join(cwd, file), 'utf8')]);
  fs.rmSync(home, { recursive: true });
  return { before, flags, after: Object.fromEntries(after) };
}

const scenes = Object.entries(SCENES).map(([name, scene]) => [name, filesOf(scene)]);
console.log(JSON.stringify(Object.fromEntries(scenes), null, 2));
