// Installs what is missing, then builds, so that `npm start` and `npm test` work in a fresh clone.
import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';

// Standard output is left to the command that follows: `npm pack` prints its file name there.
function run(command) {
  const { status } = spawnSync(command, { shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

if (!existsSync('node_modules/typescript')) run('npm ci --include=dev --ignore-scripts');
rmSync('dist', { recursive: true, force: true });
run('tsc');
chmodSync('dist/src/cli/main.js', 0o755);

// The page ships as one bundle, with Preact and its licence inside.
const { build } = await import('esbuild');
rmSync('dist/src/page', { recursive: true });
await build({
  entryPoints: ['index.html', 'icon.svg', 'main.tsx', 'main.css'].map((name) => `src/page/${name}`),
  outdir: 'dist/page',
  loader: { '.html': 'copy', '.svg': 'copy' },
  bundle: true,
  minify: true,
  format: 'esm',
  footer: {
    js: `/*! Includes Preact.\n\n${readFileSync('node_modules/preact/LICENSE', 'utf8')}*/`,
  },
  logLevel: 'warning',
});

// Each thread loads one CommonJS file. As modules, every thread would resolve a hundred files and
// compile Node's lexer for CommonJS packages, which doubles the time that a server takes to start.
const { outputFiles } = await build({
  entryPoints: ['dist/workers/*.js'],
  outdir: 'dist/workers',
  outExtension: { '.js': '.cjs' },
  write: false,
  bundle: true,
  packages: 'external',
  platform: 'node',
  format: 'cjs',
  define: { 'import.meta.url': '__filename' },
  supported: { 'dynamic-import': false },
  logLevel: 'warning',
});
for (const name of readdirSync('dist/workers')) rmSync(`dist/workers/${name}`);
for (const { path, contents } of outputFiles) writeFileSync(path, contents);

// The hook runs before every edit, and loading its modules one by one would take most of its time.
const hook = 'dist/src/cli/agents/hook/run.js';
await build({
  entryPoints: [hook],
  outfile: hook,
  allowOverwrite: true,
  bundle: true,
  platform: 'node',
  format: 'esm',
  external: ['ws'],
  logLevel: 'warning',
});
