import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { run, startCommand } from '../cli/run.js';
import { serverOfFile, temporaryFolder } from '../support/server.js';
import { faultyServer } from './faulty-server.js';

const server = serverOfFile();
const SMALL = 'load --sockets 20 --writers 2 --rate 100 --duration 100ms --warm-up 0'.split(' ');

const reportIn = (file) =>
  JSON.parse(/type="application\/json">(.*?)<\/script>/.exec(readFileSync(file, 'utf8'))[1]);

const post = (path, body, signal) =>
  fetch(server.url + path, { method: 'POST', body: JSON.stringify(body), signal });

test('without --url, load starts its own server, whatever BOARDCAST_URL says', async () => {
  const { code, stdout } = await run([...SMALL, '--json', '--max-p99', '1h'], server);
  const report = JSON.parse(stdout);
  expect(code).toBe(0);
  expect(report).toMatchObject({ deliveries: 200, changes: { sent: 10, answered: 10 } });
  expect(report.server.stages.writes.runs).toBeGreaterThan(0);
  expect(report.plan.url).not.toBe(server.url);
  await expect(fetch(`${report.plan.url}/healthz`)).rejects.toThrow();
});

test('load at a URL leaves no project behind, and fails on a missed threshold', async () => {
  const file = join(temporaryFolder(), 'new', 'load.html');
  const more = ['--projects', '2', '--max-p99', '0', '--report', file];
  const { code, stdout, stderr } = await run([...SMALL, '--url', server.url, ...more], server);
  expect(code).toBe(1);
  expect(stdout).toContain('Missed the threshold of 0 ms for p99');
  expect(reportIn(file).flames.map(({ name }) => name)).toContain('gateway');
  expect(stdout).toContain('10 changes made 100 deliveries');
  expect(stdout).toContain('No socket missed or repeated anything.');
  const { projects } = await (await fetch(`${server.url}/api/v1/projects`)).json();
  expect(projects.filter(({ id }) => id.startsWith(/load-\w{8}/.exec(stderr)[0]))).toEqual([]);
});

test("a script's turns are timed and checked, beside a scenario's", async () => {
  const file = join(temporaryFolder(), 'turn.mjs');
  const [, example] = /^```js\n(.*?)^```$/ms.exec(readFileSync('docs/load.md', 'utf8'));
  writeFileSync(
    file,
    `setInterval(() => {}, 1000);
     export const setup = (client) => client.call('tickets/create', { title: 'Set up' });
     ${example}`,
  );
  const more = ['--script', file, '--scenario', 'script=1,announce=1', '--project', 'scripted'];
  const { code, stdout } = await run(
    [...SMALL, ...more, '--writers', '10', '--url', server.url, '--json'],
    server,
  );
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({
    deliveries: 200,
    scenarios: { script: { turns: 5 } },
  });
  expect(await (await fetch(`${server.url}/api/v1/tickets?project=scripted`)).text()).toContain(
    'Set up',
  );
});

test.for(['SIGINT', 'SIGTERM'])(
  '%s ends a gated run with figures, no pass and no project',
  async (signal) => {
    const more = ['--duration', '1m', '--max-p99', '1h', '--url', server.url, '--json'];
    const { child, said, ended } = startCommand([...SMALL, ...more], server);
    await expect.poll(() => said.stderr, { timeout: 20_000 }).toContain('Writing');
    child.kill(signal);
    const { code, stdout } = await ended;
    const { plan, failures } = JSON.parse(stdout);
    expect([code, failures]).toEqual([1, ['The run was interrupted, so it has not passed']]);
    expect(await (await fetch(`${server.url}/api/v1/projects`)).text()).not.toContain(plan.project);
  },
);

test('load fails when a socket missed something', async () => {
  const { url } = await faultyServer({ copies: ({ cursor }) => (cursor === 2 ? 0 : 1) });
  const plain = ['--frames', 'signals', '--encoding', 'json', '--project', 'given'];
  const { code, stdout } = await run([...SMALL, ...plain, '--url', url], server);
  expect(code).toBe(1);
  expect(stdout).toContain('Sockets that missed something: 20');
  expect(stdout).not.toContain('No socket missed');
});

test('load says what to do when the open-file limit is too low', async () => {
  const command = `ulimit -n 500 && exec "$0" dist/boardcast.cjs load --url ${server.url}`;
  await expect(promisify(execFile)('sh', ['-c', command, process.execPath])).rejects.toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/the limit is 500.*ulimit -Hn.*at most 300/),
  });
});

test('profile saves each thread, the pool too, times every stage and names the longest queue', async () => {
  const out = temporaryFolder();
  const report = join(out, 'profile.html');
  const lock = { project: 'profiled', locks: ['</script><b>'], waitSeconds: 45 };
  const leaving = new AbortController();
  await post('/api/v1/claims/acquire', { ...lock, agent: 'holder' });
  for (const agent of 'abc')
    post('/api/v1/claims/acquire', { ...lock, agent }, leaving.signal).catch(() => {});
  const events = Array.from({ length: 600 }, () => ({ kind: 'app.old' }));
  await post('/api/v1/events/append', { project: 'profiled', agent: 'ann', events });
  const readOnPool = async () =>
    (await fetch(`${server.url}/events?project=profiled&limit=600`)).text();
  await readOnPool();
  let isOver = false;
  const profiled = run(
    ['profile', '--duration', '300ms', '--out', out, '--report', report, '--json'],
    server,
  );
  void profiled.finally(() => (isOver = true));
  const following = await fetch(`${server.url}/events/stream?project=profiled`);
  const append = { project: 'profiled', agent: 'ann', events: [{ kind: 'app.tick' }] };
  while (!isOver) await (await post('/api/v1/events/append', append)).text().then(readOnPool);
  leaving.abort();
  await following.body.cancel();

  const { stages, threads, costs } = JSON.parse((await profiled).stdout);
  expect(costs.projects[0]).toMatchObject({ project: 'profiled', followers: 1 });
  expect(costs.streams[0]).toMatchObject({ project: 'profiled', follow: 'events', behind: 0 });
  expect(Object.keys(stages).filter((stage) => stages[stage].runs > 0)).toEqual([
    'mailbox',
    'commit',
    'wake',
    'build',
    'transfer',
    'writes',
  ]);
  const texts = ['journal', 'board', 'monitor', 'builder', 'gateway'].map((actor) =>
    readFileSync(join(out, `${actor}.cpuprofile`), 'utf8'),
  );
  expect(threads.map(({ actor }) => actor)).toContain('pool-1');
  expect(texts[4]).toContain('"url":"src/gateway/');
  expect(texts.join()).not.toContain('actor.cjs');
  expect(reportIn(report).verdict[0]).toContain(
    '3 agents queued for </script><b> in project profiled',
  );
  for (const text of texts) expect(JSON.parse(text).samples.length).toBeGreaterThan(0);
  expect(texts.slice(0, 4).join()).not.toContain('"src/gateway/');
});

test('a profile is bounded in time, and one is taken at once', async () => {
  expect((await post('/profile', { seconds: 46 })).status).toBe(400);
  const answers = await Promise.all([1, 2].map(() => post('/profile', { seconds: 0.3 })));
  expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200, 429]));
});
