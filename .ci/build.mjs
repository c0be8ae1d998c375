// Installs what is missing, then builds, so that `npm start` and `npm test` work in a fresh clone.
import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, rmSync } from 'node:fs';

// Standard output is left to the command that follows: `npm pack` prints its file name there.
function run(command) {
  const { status } = spawnSync(command, { shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

if (!existsSync('node_modules/typescript')) run('npm ci --include=dev --ignore-scripts');
rmSync('dist', { recursive: true, force: true });
run('tsc');
chmodSync('dist/src/cli/main.js', 0o755);
