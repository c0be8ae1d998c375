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

// The example of actors.md needs no server, and is run by test/runtime.
const scripts = PAGES.filter((page) => page !== 'docs/actors.md')
  .map((page) => [page, examplesOf(page, 'js')])
  .filter(([, all]) => all.length > 0);
const isVitest = ([, examples]) => examples[0].includes("from 'vitest'");

describe.each(scripts.filter(isVitest))('the tests in %s', async (page, examples) => {
  for (const [index, code] of examples.entries())
    await import(saveModule(`${String(page)}-${index}`, code));
});

test.each(scripts.filter((each) => !isVitest(each)))(
  'the code in %s runs',
  async (page, examples) => {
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
    const expected = /^(?=.*the end)(?=.*claim\.granted)/s;
    await expect.poll(() => seen).toEqual({ output: expect.stringMatching(expected), errors: '' });
  },
);

test.each(['docs/protocol.md', 'docs/streams.md', 'docs/cli.md'])(
  'the commands in %s run',
  async (page) => {
    const { url } = await ownServer();
    const [bin, cwd] = [temporaryFolder(), temporaryFolder()];
    symlinkSync(resolve('dist/boardcast.cjs'), join(bin, 'boardcast'));
    const script = [
      'git init -q && touch a && git add a && git -c user.name=a -c user.email=a@example.com commit -qm a',
      ...examplesOf(page, 'sh'),
    ]
      .join('\n')
      .replaceAll(USUAL_URL, url)
      .replaceAll('curl ', 'curl --fail ')
      .replace(/^.*--follow.*$/gm, '')
      // It shows a refusal.
      .replace(/^boardcast claims check .*$/m, '$& || test $? = 3');
    const env = { HOME: cwd, PATH: `${bin}:${process.env.PATH}`, BOARDCAST_URL: url };
    const { stdout } = await promisify(execFile)('bash', ['-ec', script], { cwd, env });
    expect(stdout).not.toBe('');
  },
);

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
