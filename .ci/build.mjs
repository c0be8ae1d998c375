// Installs what is missing, then builds, so that `npm start` and `npm test` work in a fresh clone.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';

// Standard output is left to the command that follows: `npm pack` prints its file name there.
function run(command) {
  const { status } = spawnSync(command, { shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

function notice(name, licenceFile) {
  return `/*! Includes ${name}.\n\n${readFileSync(`node_modules/${name}/${licenceFile}`, 'utf8')}*/`;
}

if (!existsSync('node_modules/typescript')) run('npm ci --include=dev --ignore-scripts');
rmSync('dist', { recursive: true, force: true });
run('tsc');

// The page ships as one bundle, with its libraries and their licences inside.
const { build, transform } = await import('esbuild');
rmSync('dist/src/page', { recursive: true });
await build({
  entryPoints: ['index.html', 'icon.svg', 'main.tsx', 'main.css'].map((name) => `src/page/${name}`),
  outdir: 'dist/page',
  loader: { '.html': 'copy', '.svg': 'copy' },
  bundle: true,
  minify: true,
  format: 'esm',
  footer: { js: ['preact', 'marked', 'diff'].map((name) => notice(name, 'LICENSE')).join('\n') },
  logLevel: 'warning',
});

// So does the script that draws a report, which copies it into each report.
rmSync('dist/src/report/page', { recursive: true });
const drawing = readdirSync('node_modules').filter((name) =>
  /^(uplot|d3-.*|internmap)$/.test(name),
);
const licences = drawing.map(
  (name) => `${name}:\n${readFileSync(`node_modules/${name}/LICENSE`, 'utf8')}`,
);
await build({
  entryPoints: ['src/report/page/report.ts'],
  outdir: 'dist/page',
  bundle: true,
  minify: true,
  footer: { js: `/*! Includes these libraries.\n\n${licences.join('\n')}*/` },
  logLevel: 'warning',
});

// The command and each thread load one CommonJS file. As modules, each would resolve a hundred files
// and compile Node's lexer for CommonJS packages, which doubles the time that they take to start.
const asOneFile = {
  outExtension: { '.js': '.cjs' },
  bundle: true,
  packages: 'external',
  platform: 'node',
  format: 'cjs',
  define: { 'import.meta.url': '__filename' },
  supported: { 'dynamic-import': false },
  // Each thread keeps its file's text in memory. Names stay, for stacks and profiles.
  minifyWhitespace: true,
  lineLimit: 200,
  logLevel: 'warning',
};
// Whatever starts the actors on threads never loads their classes itself.
const actorsApart = {
  name: 'actors-apart',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\.\.\// }, ({ importer, kind }) =>
      kind === 'dynamic-import' && /server.actors\.js$/.test(importer) ? { external: true } : null,
    ),
};

// In Node 20, `{ ...row, more }` gives each result a hidden class of its own, which takes twenty times
// as long, and slows all code that meets the object. A literal that begins otherwise has no such fault.
const sharedShapes = {
  name: 'shared-shapes',
  setup: ({ onLoad }) =>
    onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      const source = readFileSync(path, 'utf8');
      const contents = source.replace(/\{(?=\s+\.\.\.)/g, '{...{},');
      const meaningOf = async (text) =>
        (await transform(text, { loader: 'ts', minifySyntax: true })).code;
      if (contents !== source && (await meaningOf(contents)) !== (await meaningOf(source))) {
        throw new Error(`${path} has a string that looks like an object's spread`);
      }
      return { contents, loader: 'ts' };
    }),
};

// From the source, so that a profile can name a frame's file and line by the map.
await build({
  ...asOneFile,
  plugins: [sharedShapes],
  entryPoints: ['workers/*.ts'],
  outdir: 'dist/workers',
  alias: { '#transport': './src/client/transport-node.ts' },
  sourcemap: 'external',
  sourcesContent: false,
});

// fast-string-width is an ES module, which Node before 22.12 can't require, so it is bundled.
await build({
  ...asOneFile,
  entryPoints: ['dist/src/cli/commands.js'],
  outdir: 'dist',
  plugins: [actorsApart],
  packages: 'bundle',
  external: Object.keys(JSON.parse(readFileSync('package.json', 'utf8')).dependencies),
  footer: { js: notice('fast-string-width', 'license') },
});

// The hook runs before every edit, and shouldn't have to parse the other commands.
const commandsApart = {
  name: 'commands-apart',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\.\/commands\.js$/ }, () => ({ path: './commands.cjs', external: true })),
};
await build({
  ...asOneFile,
  entryPoints: ['dist/src/cli/main.js'],
  outfile: 'dist/boardcast.cjs',
  plugins: [commandsApart],
});
await build({
  ...asOneFile,
  entryPoints: ['dist/src/cli/hook.js'],
  outdir: 'dist',
  // To find a package in node_modules takes 2 ms.
  alias: { 'shell-quote/parse.js': './node_modules/shell-quote/parse.js' },
  minify: true,
  footer: { js: notice('shell-quote', 'LICENSE') },
});
