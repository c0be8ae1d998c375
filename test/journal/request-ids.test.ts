import { describe, expect, test } from 'vitest';
import { openStore } from '../../src/store/open.js';
import { refusalOf, upTo } from '../support/calls.js';
import { ownActor, temporaryFolder } from '../support/server.js';

const DAY_MS = 24 * 3_600_000;
const request = { agent: 'a', requestId: 'r' };

describe.each([
  ['journal', 'tickets/create', { title: 't' }, ['tickets/create', { title: 'other' }]],
  ['board', 'peers/attach', {}, ['peers/announce', { intent: 'other' }]],
])('on the %s', (name, operation, input, [otherOperation, otherInput]) => {
  const write = (actor, changes) => actor.call(operation, { ...request, ...input, ...changes });

  test('a repeat gets the first answer for 24 hours, even a concurrent one', async () => {
    const actor = await ownActor(name);
    const [first, ...repeats] = await Promise.all(upTo(8).map(() => write(actor)));
    expect(repeats).toEqual(Array(7).fill(first));
    await actor.clock.advance(DAY_MS - 1);
    expect(await write(actor)).toEqual(first);
    await actor.clock.advance(1);
    const second = await write(actor);
    expect(second).not.toEqual(first);
    await actor.clock.advance(120_000);
    expect(await write(actor)).toEqual(second);
  });

  test('other input is refused, and another agent has ids of its own', async () => {
    const actor = await ownActor(name);
    const first = await write(actor);
    const refusal = await refusalOf(actor.call(otherOperation, { ...request, ...otherInput }));
    expect(refusal).toMatchObject({ code: 'invalid', details: { field: 'requestId' } });
    expect(await write(actor, { agent: 'b' })).not.toEqual(first);
  });
});

test('an answer outlives a restart, and the order of keys does not count', async () => {
  const data = temporaryFolder();
  const before = await ownActor('journal', { data });
  const first = await before.call('tickets/create', {
    ...request,
    title: 't',
    fields: { a: 1, b: 2 },
  });
  await before.stop();
  const after = await ownActor('journal', { data });
  const repeat = await after.call('tickets/create', {
    fields: { b: 2, a: 1 },
    title: 't',
    ...request,
  });
  expect(repeat).toEqual(first);
  expect((await after.call('events/list')).events).toHaveLength(1);
});

test('a take that 0.2 answered, when no take could wait, is known as a repeat', async () => {
  const data = temporaryFolder();
  const store = await openStore(data, Math.random);
  const first = { digest: '61UrK4hzoHUvXQHCMAxvbr', answer: { ticket: null }, tsMs: Date.now() };
  await store.commit([
    { project: 'default', records: [{ type: 'receipt', ...request, ...first }] },
  ]);
  await store.close();
  const journal = await ownActor('journal', { data });
  expect(await journal.call('tickets/take', request)).toEqual(first.answer);
});

test('a refusal is not remembered, and a success that changed nothing is', async () => {
  const journal = await ownActor('journal');
  await journal.call('claims/acquire', { agent: 'b', paths: ['x'] });
  const acquire = () => journal.call('claims/acquire', { ...request, paths: ['x'] });
  expect((await refusalOf(acquire())).code).toBe('claim_conflict');
  await journal.call('claims/release', { agent: 'b' });
  expect((await acquire()).claim.agent).toBe('a');

  const take = () => journal.call('tickets/take', { agent: 'a', requestId: 'take' });
  expect(await take()).toEqual({ ticket: null, toCome: false });
  await journal.call('tickets/create', { agent: 'a', title: 't' });
  expect(await take()).toEqual({ ticket: null, toCome: false });
});

test('a wait and its retry share one place and one grant', async () => {
  const journal = await ownActor('journal');
  await journal.call('claims/acquire', { agent: 'b', locks: ['l'] });
  const wait = () => journal.call('claims/acquire', { ...request, locks: ['l'], waitSeconds: 9 });
  const waits = Promise.all([wait(), wait()]);
  await journal.call('claims/release', { agent: 'b' });
  const [first, second] = await waits;
  expect(second).toEqual(first);
  expect((await journal.call('events/list', { kinds: 'wait.joined' })).events).toHaveLength(1);
});
