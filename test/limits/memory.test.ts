import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Receipts } from '../../src/board/receipts.js';
import { ManualClock } from '../../src/runtime/index.js';
import { refusalOf, upTo } from '../support/calls.js';
import { ownActor, temporaryFolder } from '../support/server.js';

const agent = 'a';
const body = 'x'.repeat(100_000);

const errorOf = (call) =>
  call.then(
    () => undefined,
    (error) => error,
  );

/** Returns the refusal that ends it. */
async function fill(write) {
  for (const index of upTo(2_000)) {
    const refusal = await errorOf(write(index));
    if (refusal) return refusal;
  }
  return expect.fail('nothing was refused');
}

test('a full store refuses bulk, and goes on with claims, reads, repeats and removals', async () => {
  const data = temporaryFolder();
  const journal = await ownActor('journal', { data, memoryMb: 2 });
  const create = (at, on = journal) =>
    on.call('tickets/create', { agent, title: 't', body, requestId: `r${at}` });
  expect(await fill(create)).toMatchObject({
    code: 'busy',
    message: expect.stringMatching(
      /^the limit of 2 MB of memory for stored state is reached; the tickets of project default take 1\.\d MB; `serve --memory-mb` raises it$/,
    ),
  });
  const { tickets } = await journal.call('tickets/list');
  expect(tickets).toHaveLength(18);
  expect((await create(1)).ticket).toEqual(tickets[0]);
  await journal.call('claims/acquire', { agent, files: ['a.ts'] });
  await journal.stop();

  // It holds more than this one may.
  const smaller = await ownActor('journal', { data, memoryMb: 1 });
  const news = { agent, events: [{ kind: 'app.news', to: 'b' }] };
  expect((await refusalOf(smaller.call('events/append', news))).code).toBe('busy');
  await smaller.call('claims/release', { agent: 'a' });
  for (const { id } of tickets.slice(5))
    await smaller.call('tickets/remove', { agent, ticket: id });
  await create(100, smaller);
});

test('a full board refuses without attaching, and a departed peer gives way', async () => {
  const board = await ownActor('board', { memoryMb: 2 });
  const paths = upTo(100).map((at) => `src/${at}.ts`);
  const announce = (at) => board.call('peers/announce', { agent: `a${at}`, intent: 'i', paths });
  const { message } = await fill(announce);
  expect(message).toContain('1 MB of memory for peers and announcements');
  await refusalOf(announce(100));
  expect((await refusalOf(board.call('peers/heartbeat', { agent: 'a100' }))).code).toBe(
    'not_found',
  );
  await announce(1);
  await board.call('peers/detach', { agent: 'a1' });
  await announce(100);
});

test('large answers are let go, and their repeats still write nothing', async () => {
  const receipts = new Receipts({ clock: new ManualClock(0), settings: { memoryMb: 100 } });
  let writes = 0;
  const ask = (at) =>
    receipts.once(
      { project: 'p', agent, requestId: `r${at}` },
      'digest',
      () => ({ peer: { id: `p${++writes}` }, overlaps: at === 1 ? [] : [body] }),
      (peer) => `recalled ${peer}`,
    );
  const first = upTo(300).map(ask);
  await Promise.resolve();
  expect([1, 2, 300].map(ask)).toEqual([first[0], 'recalled p2', first[299]]);
  expect(writes).toBe(300);
});

test('writes that wait for the builder are bounded in bytes, but not their repeats', async () => {
  const builder = await ownActor('builder', { memoryMb: 1 });
  await (await builder.follow({ follow: 'events' })).next('stream.ready');
  const release = builder.holdFrames();
  const append = (at) =>
    builder.call('events/append', {
      agent,
      requestId: `r${at}`,
      events: [{ kind: 'app.big', summary: 's', data: body }],
    });
  expect((await fill(append)).message).toContain('memory for changes waiting to be sent');
  expect(await append(1)).toEqual({ offsets: [1] });
  release();
});

test('the project with the most signals gives up its oldest', async () => {
  const monitor = await ownActor('monitor', { memoryMb: 1 });
  const events = upTo(100).map(() => ({ kind: 'app.tick', summary: 's'.repeat(200) }));
  await monitor.call('events/append', { project: 'quiet', agent, events: events.slice(0, 2) });
  for (const _ of upTo(30)) await monitor.call('events/append', { agent, events });
  const { signals, cursor } = await monitor.call('signals/list', { limit: 3_000 });
  expect(cursor).toBe('3000');
  expect(signals.length).toBeLessThan(2_000);
  expect((await monitor.call('signals/list', { project: 'quiet' })).signals).toHaveLength(2);
});

test('a page of signals is bounded in bytes', async () => {
  const monitor = await ownActor('monitor');
  const to = upTo(1_000).map((at) => String(at).padEnd(200, 'n'));
  const events = upTo(4).map(() => ({ kind: 'app.e', summary: 's', to }));
  for (const _ of upTo(6)) await monitor.call('events/append', { agent, events });
  expect(await monitor.call('signals/list').then(({ next }) => next)).toBe('21');
});

/** At a limit, one short of it, or small. */
const near = (limit) => fc.constantFrom(limit, limit - 1, 1);
const text = (limit) =>
  fc.tuple(near(limit), fc.constantFrom('a', '"', '€')).map(([bytes, character]) => {
    const count = Math.floor(bytes / Buffer.byteLength(character));
    return character.repeat(Math.max(1, count));
  });
const list = (limit, itemAt) =>
  fc
    .tuple(near(limit), fc.nat(3))
    .map(([count, salt]) => upTo(count).map((at) => itemAt(at, salt)));
const paths = fc.oneof(
  list(1_000, (at, salt) => `${salt}/${at}.ts`),
  list(20, (at, salt) => `${salt}/**/w${at}{,.test}.{ts,js}`),
  list(3, (at, salt) => `${salt}/${at}/${'d/'.repeat(508)}f`),
);
const facts = list(1_000, (at, salt) => ({
  entity: `e${at % (salt + 1)}`,
  attribute: 'r',
  ref: `${at}`,
}));
const INPUTS = {
  'peers/announce': { intent: text(200), paths },
  'claims/acquire': { paths },
  'claims/release': {},
  'tickets/create': { title: text(200), body: text(400_000), paths },
  'tickets/import': { tickets: list(300, (at, salt) => ({ key: `k${salt}-${at}`, title: 't' })) },
  'messages/send': { text: text(16_000), to: list(100, (at) => `n${at}`) },
  'reviews/request': { subject: text(200) },
  'handovers/publish': { note: text(100_000) },
  'events/append': { events: list(500, (at) => ({ kind: 'app.e', summary: 's', to: `n${at}` })) },
  'events/commit': { consumer: text(200), offset: fc.constant(0) },
  'graphs/write': { graph: fc.constant('root'), assert: facts, retract: facts },
  'projects/remove': { project: fc.constant('default') },
};
const legalCall = fc.oneof(
  ...Object.entries(INPUTS).map(([name, fields]) =>
    fc.tuple(
      fc.constant(name),
      fc.record(name === 'events/commit' ? fields : { agent: text(200), ...fields }),
    ),
  ),
);

/** What the grace of a restart changes. */
const RENEWED = new Set(['expiresAtMs', 'lag']);

test('legal input near the limits is refused cleanly, or is shown, loaded again and freed', async () => {
  const options = { data: temporaryFolder(), memoryMb: 2 };
  let actors = await ownActor('monitor', options);
  const nouns = ['claims', 'tickets', 'reviews', 'handovers', 'messages', 'consumers'];
  const stored = async () => {
    const lists = await Promise.all([
      ...nouns.map((noun) => actors.call(`${noun}/list`)),
      actors.call('entities/list', { graph: 'root' }),
    ]);
    return JSON.stringify(lists, (key, value) => (RENEWED.has(key) ? undefined : value));
  };
  const room = async () => {
    const [project, title] = ['probe', 't'];
    const create = () =>
      actors.call('tickets/create', { project, agent, title, body: body + body });
    await fill(create);
    const { tickets } = await actors.call('tickets/list', { project });
    await actors.call('projects/remove', { project, agent });
    return tickets.length;
  };
  const roomAtFirst = await room();

  const outcomes = new Set();
  let before = await stored();
  for (const [name, input] of fc.sample(legalCall, { seed: 1, numRuns: 30 })) {
    const refusal = await errorOf(actors.call(name, input));
    outcomes.add(refusal?.code ?? 'accepted');
    const after = await stored();
    if (refusal) {
      expect(['busy', 'too_large', 'claim_conflict'], refusal.message).toContain(refusal.code);
      expect(after === before, `a refused ${name} changed the state`).toBe(true);
    }
    before = after;
  }
  expect([...outcomes]).toEqual(expect.arrayContaining(['accepted', 'busy']));
  await actors.call('blackboard/get');

  await actors.stop();
  actors = await ownActor('journal', options);
  expect((await stored()) === before, 'the state was not loaded as it was').toBe(true);
  await actors.call('projects/remove', { project: 'default', agent });
  expect(await room()).toBe(roomAtFirst);
});
