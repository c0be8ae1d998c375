import { MessagePort } from 'node:worker_threads';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ActorError, call, defineActor, startActors, tell } from '../../src/runtime/index.js';
import { upTo } from '../support/calls.js';

const LIST = defineActor('list', { add: tell(), all: call(), run: call(), never: call() });

async function startList({ actor = LIST, ...options } = {}) {
  const items = [];
  const create = () => ({
    add: (item) => void items.push(item),
    all: () => items,
    run: (what) =>
      ({
        throw: () => Promise.reject(Object.assign(new RangeError('no'), { code: 7 })),
        function: () => () => {},
      })[what](),
    never: () => new Promise(() => {}),
    secret: () => 'undeclared',
  });
  const system = await startActors([{ actor, create }], options);
  onTestFinished(() => system.stop());
  return { system, list: system.ref(actor) };
}

test('the calls and tells of one turn travel in one post, and arrive in order', async () => {
  const { list } = await startList();
  const posts = vi.spyOn(MessagePort.prototype, 'postMessage');
  onTestFinished(() => posts.mockRestore());
  const lengths = upTo(100).map((item) => (list.add(item), list.all('asking')));
  expect((await Promise.all(lengths)).at(-1)).toEqual(upTo(100));
  expect(posts.mock.calls.filter(([batch]) => batch.includes('asking'))).toHaveLength(1);
});

test('only what is declared can be reached, and all that is declared must be there', async () => {
  const { list } = await startList();
  expect(Object.keys(list)).toEqual(['add', 'all', 'run', 'never']);
  expect(() => defineActor('x', { stop: call() })).toThrow("can't declare stop");
  await expect(startActors([{ actor: LIST, create: () => ({}) }])).rejects.toThrow('declares add');
  const nosy = { actor: defineActor('nosy', {}), create: ({ ref }) => ref(LIST) };
  await expect(startActors([nosy])).rejects.toThrow('the list is no neighbour of the nosy');
});

test('the limit on calls refuses no tell', async () => {
  const { system, list } = await startList({ mailboxLimit: 2 });
  const stuck = Promise.allSettled([list.never(), list.never()]);
  await expect(list.all()).rejects.toMatchObject({ code: 'mailbox_full', actor: 'list' });
  for (const item of upTo(1_000)) list.add(item);
  await expect.poll(() => system.stats('list').received).toBe(1_002);

  const back = system.crash('list');
  expect((await stuck).map(({ reason }) => reason instanceof ActorError && reason.code)).toEqual([
    'not_running',
    'not_running',
  ]);
  list.add('told while it was away');
  await back;
  expect(await list.all()).toEqual([...upTo(1_000), 'told while it was away']);
});

test("an error keeps its name and fields, or becomes the definition's own", async () => {
  const { list } = await startList();
  await expect(list.run('throw')).rejects.toMatchObject({
    name: 'RangeError',
    message: 'no',
    code: 7,
  });
  const mapError = ({ code }) => new TypeError(`mapped ${code}`);
  const mapped = await startList({ actor: defineActor('list', LIST.methods, { mapError }) });
  await expect(mapped.list.run('throw')).rejects.toThrow('mapped 7');
});

test("what can't be copied fails its own call, and no other of its turn", async () => {
  const { list } = await startList();
  list.add(1);
  const outcomes = await Promise.allSettled([list.all(() => {}), list.run('function'), list.all()]);
  expect(outcomes).toMatchObject([
    { reason: { name: 'DataCloneError' } },
    { reason: { name: 'DataCloneError' } },
    { value: [1] },
  ]);
});
