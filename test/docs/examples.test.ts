import { execFile, spawn } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { vacantUrl, workplace } from '../agents/workplace.js';
import { describeWithNats, ownNats } from '../mesh/nats.js';
import { BARE_ENV } from '../support/environment.js';
import { ownServer, temporaryFolder } from '../support/server.js';

const PAGES = ['README.md', ...readdirSync('docs').map((name) => `docs/${name}`)].filter((page) =>
  page.endsWith('.md'),
);
const USUAL_URL = 'http://127.0.0.1:7420';

function examplesOf(page, language) {
  const blocks = readFileSync(page, 'utf8').matchAll(/^```(\w+)\n(.*?)^```$/gms);
  return [...blocks].filter((block) => block[1] === language).map((block) => block[2]);
}

/** Inside the package, where its own name resolves as it does for a user. */
function saveModule(name, code) {
  const file = resolve('dist/examples', `${name.replace(/\W/g, '-')}.mjs`);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, code);
  return file;
}

// The examples of actors.md and load.md are run by test/runtime and test/load.
const isVitest = (code) => code.includes("from 'vitest'");
const scriptsOf = (isWanted) =>
  PAGES.filter((page) => !['docs/actors.md', 'docs/load.md'].includes(page))
    .map((page) => [page, examplesOf(page, 'js').filter(isWanted)])
    .filter(([, all]) => all.length > 0);

describe.each(scriptsOf(isVitest))('the tests in %s', async (page, examples) => {
  for (const [index, code] of examples.entries())
    await import(saveModule(`${String(page)}-${index}`, code));
});

test.each(scriptsOf((code) => !isVitest(code)))('the code in %s runs', async (page, examples) => {
  const { url } = await ownServer();
  // A loop over the feed never ends, so it runs beside the examples that follow it.
  const parts = examples.map((code) =>
    code.startsWith('for await') ? `(async () => {${code}})();` : code,
  );
  const code = `${parts.join('\n').replaceAll(USUAL_URL, url)}\nconsole.log('the end');`;
  const child = spawn(process.execPath, [saveModule(page, code)]);
  onTestFinished(() => void child.kill());
  const seen = { output: '', errors: '' };
  child.stdout.on('data', (chunk) => (seen.output += chunk));
  child.stderr.on('data', (chunk) => (seen.errors += chunk));
  const expected = /^(?=.*the end)(?=.*(claim\.granted|lobby has 1))/s;
  await expect.poll(() => seen).toEqual({ output: expect.stringMatching(expected), errors: '' });
});

test.each(['docs/protocol.md', 'docs/board.md', 'docs/agents.md'])(
  'the commands in %s run',
  async (page) => {
    const { url } = await ownServer();
    const [bin, cwd] = [temporaryFolder(), temporaryFolder()];
    symlinkSync(resolve('dist/boardcast.cjs'), join(bin, 'boardcast'));
    const script = [
      'git init -q && git config user.name a && git config user.email a@example.com',
      'touch a && git add a && git commit -qm a',
      ...examplesOf(page, 'sh'),
    ]
      .join('\n')
      .replaceAll(USUAL_URL, url)
      .replaceAll('curl ', 'curl --fail ');
    const env = { ...BARE_ENV, HOME: cwd, PATH: `${bin}:${process.env.PATH}`, BOARDCAST_URL: url };
    const { stdout } = await promisify(execFile)('bash', ['-ec', script], { cwd, env });
    expect(stdout).not.toBe('');
  },
);

/** Runs a page's shell examples in an empty folder. Each server runs beside the lines that follow. */
async function runWithServers(page, edit) {
  const [bin, cwd] = [temporaryFolder(), temporaryFolder()];
  symlinkSync(resolve('dist/boardcast.cjs'), join(bin, 'boardcast'));
  const script = edit(examplesOf(page, 'sh').join('\n')).replace(
    /^boardcast serve .*--data (\S+).*$/gm,
    '$& --port 0 >/dev/null & until test -s $1/server.url; do kill -0 $!; sleep 0.05; done',
  );
  const ending = "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT";
  const env = { ...BARE_ENV, HOME: cwd, PATH: `${bin}:${process.env.PATH}` };
  return (await promisify(execFile)('bash', ['-ec', `${ending}\n${script}`], { cwd, env })).stdout;
}

test('the commands in docs/operating.md run', async () => {
  expect(await runWithServers('docs/operating.md', (script) => script)).toContain('fleet');
});

describeWithNats('docs/several-machines.md', () => {
  test('its servers share a board', async () => {
    const { url } = await ownNats();
    const output = await runWithServers('docs/several-machines.md', (script) =>
      [
        script.replace(/^nats-server .*$/m, '').replaceAll('nats://127.0.0.1:4222', url),
        'boardcast claims acquire --locks l --agent a --url "$(cat a/server.url)"',
        'boardcast claims acquire --locks l --agent b --url "$(cat b/server.url)" 2>&1 || true',
      ].join('\n'),
    );
    expect(output).toContain('a holds l');
  });
});

test('the commands in docs/crew.md land a backlog', async () => {
  const { root, start, git } = await workplace(await vacantUrl());
  const script = ["trap 'boardcast stop' EXIT", ...examplesOf('docs/crew.md', 'sh')].join('\n');
  expect(await start(root, ['bash', '-ec', script]).ended).toMatchObject({ code: 0 });
  expect(await git(root, 'show', 'main:T2.txt')).toContain('Build on it');
});

test.each(PAGES)('the links in %s lead somewhere', (page) => {
  const anchorsOf = (file) =>
    Array.from(readFileSync(file, 'utf8').matchAll(/^#+ (.*)$/gm), ([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const links = readFileSync(page, 'utf8').matchAll(/\]\(([^):#]*)(?:#([\w-]+))?\)/g);
  const dead = [...links].filter(([, path, anchor]) => {
    const file = path ? join(dirname(page), path) : page;
    return !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
  });
  expect(dead.map(([link]) => link)).toEqual([]);
});
