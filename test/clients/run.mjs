// Installs the pinned coding clients apart from the project's dependencies, and runs the checks of
// them in a network namespace that has only loopback. Its arguments go to vitest.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, resolve } from 'node:path';

const PINNED = [
  '@anthropic-ai/claude-code@2.1.358',
  '@openai/codex@0.177.3',
  '@google/gemini-cli@0.72.0',
  'opencode-ai@1.19.5',
  '@github/copilot@1.0.102',
  '@modelcontextprotocol/conformance@0.1.16',
  'lefthook@2.3.3',
];
// Outside node_modules, which `npm ci` empties.
const folder = resolve(
  process.env.XDG_CACHE_HOME || resolve(homedir(), '.cache'),
  'boardcast/coding-clients',
);

const isAbsent = (program) => spawnSync('sh', ['-c', `command -v ${program}`]).status !== 0;
const lacking = [
  process.platform !== 'linux' && 'Linux',
  parseInt(process.versions.node) < 24 && 'Node 24',
  // The last two are for Claude Code's sandbox.
  ...['pre-commit', 'unshare', 'ip', 'script', 'bwrap', 'socat'].filter(isAbsent),
].filter(Boolean);
if (lacking.length > 0) {
  console.error(`The checks of the coding clients need ${lacking.join(', ')}.`);
  process.exit(1);
}

const stamp = `${folder}/${PINNED.join('+').replaceAll('/', '-')}`;
if (!existsSync(stamp)) {
  const flags = ['--prefix', folder, '--ignore-scripts', '--save-exact', '--no-audit', '--no-fund'];
  execFileSync('npm', ['install', ...flags, ...PINNED], { stdio: 'inherit' });
  writeFileSync(stamp, '');
}

const vitest = [
  'node_modules/vitest/vitest.mjs',
  'run',
  '--config',
  'test/clients/vitest.config.ts',
];
const namespace = process.getuid() === 0 ? ['--net'] : ['--net', '--map-root-user'];
const { status } = spawnSync(
  'unshare',
  [
    ...namespace,
    'sh',
    '-c',
    'ip link set lo up && exec node "$@"',
    'sh',
    ...vitest,
    ...process.argv.slice(2),
  ],
  {
    stdio: 'inherit',
    env: { PATH: dirname(process.execPath) + delimiter + process.env.PATH, CLIENTS_FOLDER: folder },
  },
);
process.exit(status ?? 1);
