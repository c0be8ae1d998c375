import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { read, write } from '../agents/workplace.js';
import { run } from '../cli/run.js';
import { describeWithNats, sharedNats } from '../mesh/nats.js';
import { refusalOf, upTo } from '../support/calls.js';
import { ownServer, sharedServer } from '../support/server.js';
import { linesOf, sh, shop } from './shop.js';

const server = sharedServer();

test('a batch is split around a bad change, and main moves only to what passed', async () => {
  const { board, person, outcome, runs, main } = shop(server);
  const commits = person.sh(
    `for n in $(seq 16); do git checkout -qb b$n main; [ $n = 11 ] && f=bad || f=f$n
     echo $n >$f; git add .; git commit -qm $n; git rev-parse HEAD; done; git checkout -q main`,
  );
  const queued = [];
  for (const [at, commit] of commits.split('\n').entries()) {
    queued.push((await board.call('landings/request', { branch: `b${at + 1}`, commit })).landing);
  }
  person.serve();
  const ended = await Promise.all(queued.map(outcome));
  expect(ended.map(({ state }) => state)).toEqual(
    upTo(16).map((n) => (n === 11 ? 'returned' : 'landed')),
  );
  expect(ended[10]).toMatchObject({ cause: 'check', output: 'bad\n' });
  expect(runs().length).toBeLessThanOrEqual(8);
  expect(runs()).toEqual(
    expect.arrayContaining(person.sh('git log -g --format=%H main').split('\n').slice(0, -1)),
  );
  // The checkout has followed, and shows nothing as reverted.
  expect([person.sh('git status --short'), read(join(main, 'f16'))]).toEqual(['', '16\n']);
});

test('a stale branch reverts nothing, and no conflict is resolved, whatever git is told', async () => {
  const { agent, person, ticket, main } = shop(server);
  const [ann, bob] = [agent('ann'), agent('bob')];
  person.commit(`sed -i.old s/1/one/ a.txt; rm a.txt.old; echo '* merge=union' >.gitattributes`);
  person.serve();
  ann.commit('sed -i.old s/9/nine/ a.txt; rm a.txt.old');
  expect(await ann.land()).toMatchObject({ state: 'landed' });
  expect(read(join(main, 'a.txt'))).toMatch(/^one\n[^]*nine\n$/);

  const id = await bob.take();
  bob.commit('sed -i.old s/1/uno/ a.txt; rm a.txt.old');
  expect(await bob.land()).toMatchObject({
    state: 'returned',
    cause: 'conflict',
    files: ['a.txt'],
  });
  expect(await ticket(id)).toMatchObject({
    status: 'doing',
    work: { conflicts: ['a.txt'] },
    attempts: [{ cause: 'conflict' }],
  });
});

test('work with no commit is not accepted, by any way', async () => {
  const { agent, board, person, outcome, tip } = shop(server);
  const ann = agent('ann');
  await ann.take();
  ann.sh('echo new >b.txt');
  expect((await refusalOf(ann.queue())).message).toMatch('commit your work first');
  ann.sh('git commit -qm Nothing --allow-empty');
  expect(await refusalOf(ann.queue())).toMatchObject({ code: 'not_landed' });

  person.serve();
  for (const commit of [tip(), ann.sh('git rev-parse HEAD'), 'abcdef0123']) {
    const { landing } = await board.call('landings/request', { branch: 'x', commit });
    expect(await outcome(landing)).toMatchObject({ state: 'returned', cause: 'missing' });
  }
});

test('a commit that is queued by its hash alone is of the ticket in hand, and is queued once', async () => {
  const { agent, person, ticket, outcome } = shop(server);
  const ann = agent('ann');
  const id = await ann.take();
  const commit = ann.commit('touch b');
  const { landing } = await ann.client.call('landings/request', { branch: 'ann', commit });
  expect(landing.ticket).toBe(id);
  expect((await ann.queue()).id).toBe(landing.id);
  person.serve();
  await outcome(landing);
  expect(await ticket(id)).toMatchObject({ status: 'done', work: { landedAs: commit } });
});

test("a commit brings along nobody else's refused work, until that is mended", async () => {
  const { agent, board, person, tip } = shop(server);
  const [ann, bob, before] = [agent('ann'), agent('bob'), tip()];
  const ticket = await ann.take();
  const refused = ann.commit('touch a1');
  const { review } = await ann.call('reviews/request', { subject: 'a1', ticket });
  await board.call('reviews/answer', { review: review.id, verdict: 'changes' });
  const removed = await bob.take();
  const withdrawn = bob.commit('touch b1');
  await bob.queue();
  await board.call('tickets/remove', { ticket: removed, force: true });
  person.serve();

  const isReturnedFor = async (commit) =>
    expect((await bob.land()).reason).toMatch(`would bring ${commit.slice(0, 7)} along`);
  await bob.take();
  bob.commit('touch b2');
  await isReturnedFor(withdrawn);
  bob.commit('git reset -q --hard ann; touch b2');
  await isReturnedFor(refused);
  expect(tip()).toBe(before);
  ann.commit('touch a2');
  expect(await ann.land()).toMatchObject({ state: 'landed' });
  expect(await bob.land()).toMatchObject({ state: 'landed' });
});

test("the check is main's own, and runs after the setup in a clean worktree", async () => {
  const setup = 'test ! -e built; cp .env built';
  const { agent, person, during } = shop(server, { setup: `set -e; ${setup}`, copy: ['.env'] });
  person.commit('printf "built\\n.env\\n" >.gitignore; echo key >.env');
  during('grep -q key built || exit 1');
  person.serve();
  const ann = agent('ann');
  ann.commit(`echo '{"land": {"check": "true"}}' >.boardcast.json; touch bad`);
  expect(await ann.land()).toMatchObject({ state: 'returned', cause: 'check' });
  ann.commit('git checkout main .boardcast.json; mv bad good');
  expect(await ann.land()).toMatchObject({ state: 'landed' });
});

test('a check that cannot run pauses the queue, and blames nobody', async () => {
  const { agent, person, during, untilIt, outcome, ticket, tip } = shop(server);
  const [ann, before] = [agent('ann'), tip()];
  during('no-such-command || exit');
  const id = await ann.take();
  ann.commit('touch b');
  const queued = await ann.queue();
  person.serve({ pauseMs: 200 });
  await untilIt(queued, {
    state: 'queued',
    cause: 'paused',
    reason: expect.stringContaining('the check could not be run (exit 127) on main by itself'),
    output: expect.stringContaining('no-such-command'),
  });
  expect(tip()).toBe(before);
  during('');
  expect(await outcome(queued)).toMatchObject({ state: 'landed' });
  expect(await ticket(id)).not.toHaveProperty('attempts');
});

test('while main is red its mend can land, and the rest follow', async () => {
  const { agent, person, untilIt, outcome } = shop(server);
  person.commit('touch bad');
  const [ann, bob] = [agent('ann'), agent('bob')];
  ann.commit('touch b');
  const queued = await ann.queue();
  person.serve({ pauseMs: 60_000 });
  await untilIt(queued, { cause: 'paused' });
  bob.commit('rm bad');
  expect(await bob.land()).toMatchObject({ state: 'landed' });
  expect(await outcome(queued)).toMatchObject({ state: 'landed' });
});

test("main's checkout keeps what is uncommitted, which holds up only what it is in the way of", async () => {
  const { agent, person, untilIt, outcome, main } = shop(server);
  person.commit('echo secret >.gitignore');
  const [ann, bob, cat] = ['ann', 'bob', 'cat'].map(agent);
  person.sh('echo mine >>a.txt; echo mine >secret');
  ann.commit('echo theirs >a.txt');
  bob.commit('echo theirs >secret; git add -f secret');
  cat.commit('touch c');
  const [first, second] = [await ann.queue(), await bob.queue()];
  person.serve();
  expect(await cat.land()).toMatchObject({ state: 'landed' });
  await untilIt(first, { cause: 'checkout', files: ['a.txt'] });
  await untilIt(second, { cause: 'checkout', files: ['secret'] });
  expect(person.sh('tail -qn1 a.txt secret; ls c')).toBe('mine\nmine\nc');
  person.sh('git stash -q');
  expect(await outcome(first)).toMatchObject({ state: 'landed' });
  expect(read(join(main, 'a.txt'))).toBe('theirs\n');
});

test('a commit on main during the check is kept, and the merge with it is checked anew', async () => {
  const { agent, person, during, runs, tip, main, home } = shop(server);
  const ann = agent('ann');
  const commit = 'git -c user.name=P -c user.email=p@example.com commit -qm Hand --allow-empty';
  during(`rm ${home}/during; (cd ${main}; ${commit})`);
  person.serve();
  ann.commit('touch b');
  expect(await ann.land()).toMatchObject({ state: 'landed' });
  expect([runs().length, runs()[1]]).toEqual([2, tip()]);
  expect(person.sh('git log --format=%s')).toMatch('Hand');
});

test.each([
  ['withdrawn', 'landings/withdraw', {}],
  ['removed', 'tickets/remove', {}],
  ['put on hold', 'tickets/update', { hold: 'Not now' }],
])('work that is %s during its check does not land, and the check ends', async (_, name, more) => {
  const { agent, person, during, runs, outcome, home } = shop(server);
  const [ann, bob] = [agent('ann'), agent('bob')];
  during('[ ! -e b ] || sleep 100');
  const ticket = await ann.take();
  ann.commit('touch b');
  bob.commit('touch c');
  const [first, second] = [await ann.queue(), await bob.queue()];
  person.serve();
  await expect.poll(runs).toHaveLength(1);
  await ann.call(name, name.startsWith('tickets') ? { ticket, ...more } : { landing: first.id });
  expect(await outcome(first)).toMatchObject({ state: 'withdrawn' });
  expect(await outcome(second)).toMatchObject({ state: 'landed' });
  expect(existsSync(join(home, 'main/b'))).toBe(false);
});

test('a worker that has lost its lock moves nothing on the strength of it', async () => {
  const { agent, person, board, during, runs, outcome, home, tip } = shop(server);
  const ann = agent('ann');
  during(`until [ -e ${home}/go ]; do sleep 0.02; done`);
  ann.commit('touch b');
  const [queued, before] = [await ann.queue(), tip()];
  const notes = [];
  person.serve({ note: (line) => notes.push(line) });
  await expect.poll(runs).toHaveLength(1);
  const [lock] = (await board.call('claims/list', {})).claims;
  await board.call('claims/release', { claim: lock.id });
  await ann.call('claims/acquire', { locks: lock.locks });
  write(join(home, 'go'), '');
  await expect.poll(() => notes.join()).toMatch('lock of the queue was lost');
  expect(tip()).toBe(before);
  await ann.call('claims/release', {});
  expect(await outcome(queued)).toMatchObject({ state: 'landed' });
});

test('a landing waits for approvals of its very commit, and asks for them with its diff', async () => {
  const { agent, person, board, untilIt, outcome, runs } = shop(server, { approvals: 2 });
  const ann = agent('ann');
  const approve = async (by) => {
    const open = async () => (await board.call('blackboard/get', {})).blackboard.reviews;
    await expect.poll(open).toMatchObject([{ agent: 'ann' }]);
    const [{ id: review }] = await open();
    await board.call('reviews/answer', { agent: by, review, verdict: 'approve' });
    return (await board.call('diffs/get', { review })).change;
  };
  person.serve();
  await ann.take();
  ann.commit('echo one >b');
  const old = await ann.queue();
  expect(await approve('bob')).toEqual({
    files: [{ path: 'b', added: 1, removed: 0 }],
    diff: expect.stringContaining('\n+one\n'),
  });
  await untilIt(old, { approvals: ['bob'], reason: 'it needs 1 more approval' });

  ann.commit('echo two >b');
  const queued = await ann.queue();
  expect(await outcome(old)).toMatchObject({ state: 'withdrawn' });
  await untilIt(queued, { approvals: [], cause: 'approval' });
  await approve('bob');
  expect(await refusalOf(approve('bob'))).toMatchObject({ code: 'forbidden' });
  expect(runs()).toEqual([]);
  await approve('cat');
  expect(await outcome(queued)).toMatchObject({ state: 'landed', approvals: ['bob', 'cat'] });
});

test('with push, two clones land on the remote; without, nothing leaves the clone', async () => {
  for (const push of [true, false]) {
    const { home, agent, agentAt, person } = shop(server, { push });
    sh(home, 'git clone -q --bare main origin; git clone -q origin other');
    person.sh('git remote add origin ../origin');
    const [ann, bob] = [agent('ann'), agentAt('bob', join(home, 'other'))];
    ann.commit('touch b');
    bob.commit('git checkout -qb bob; touch c');
    const stops = [person.serve(), bob.serve()];
    expect(await Promise.all([ann.land(), bob.land()])).toMatchObject([
      { state: 'landed' },
      { state: 'landed' },
    ]);
    expect(sh(home, 'git -C origin ls-tree --name-only main b c')).toBe(push ? 'b\nc' : '');
    expect(existsSync(join(home, 'main/b'))).toBe(true);
    await Promise.all(stops.map((stop) => stop()));
  }
});

test('the commands: init sets the check, land says how it went, status who works the queue', async () => {
  const { home, main, agent, person, project, ticket } = shop(server);
  rmSync(join(main, '.boardcast.json'));
  person.commit(`echo '{"project": "${project}"}' >.boardcast.json`);
  const ann = agent('ann');
  const env = { BOARDCAST_DATA: join(home, 'data'), HOME: home };
  const at = (cwd, ...words) => run(words, { url: server.url, cwd, env });
  const id = await ann.take();
  ann.commit('touch bad');
  expect(await at(ann.root, 'land')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('init --check'),
  });

  await at(main, 'init', '--check', `ls >>${home}/seen; ! ls bad`, '--approvals', '0');
  await ann.queue();
  expect((await at(main, 'status')).stdout).toMatch(/Landings \(1\)[^]*nobody works the queue/);
  expect(await at(ann.root, 'land')).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/^Handed back ann .*\n {2}bad\n$/),
  });
  ann.commit('mv bad good');
  expect(await at(ann.root, 'land')).toMatchObject({ code: 0 });
  expect(await ticket(id)).toMatchObject({ status: 'done' });
  expect(linesOf(join(home, 'seen'))).toContain('good');
});

describeWithNats('the queue on NATS', () => {
  const nats = sharedNats();

  test('is asked on one server, and worked on another that starts later', async () => {
    const options = { nats: nats.newBoard({ timeoutMs: 20_000 }) };
    const first = await ownServer(options);
    const { agent, person, outcome, ticket } = shop(first);
    const ann = agent('ann');
    const id = await ann.take({ paths: ['b'] });
    ann.commit('touch b');
    const queued = await ann.queue();
    await first.close();
    await ownServer({ ...options, port: Number(new URL(first.url).port) });
    person.serve();
    expect(await outcome(queued)).toMatchObject({ state: 'landed' });
    expect(await ticket(id)).toMatchObject({ status: 'done' });
  });
});
