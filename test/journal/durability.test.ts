import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startServer } from '../../src/index.js';
import { pending, refusalOf } from '../support/calls.js';
import { ownActor, temporaryFolder } from '../support/server.js';
import { intercept, ownInProcess } from '../support/in-process.js';

const agent = 'a';

async function everythingIn(actor) {
  const lists = ['claims', 'reviews', 'handovers', 'tickets', 'consumers', 'graphs'];
  return [
    ...(await Promise.all(lists.map((noun) => actor.call(`${noun}/list`)))),
    await actor.call('entities/list', { graph: 'root' }),
    await actor.call('events/list', { limit: 400 }),
  ];
}

/** Writes of every kind, sent at once so that they share a commit. */
function writeAll(actor, word) {
  const fact = { entity: word, attribute: 'is', value: word };
  return [
    ['claims/acquire', { paths: [word], locks: [word] }],
    ['tickets/create', { title: word, paths: [`${word}-work`], requestId: word }],
    ['tickets/take', {}],
    ['reviews/request', { subject: word }],
    ['handovers/publish', { note: word }],
    ['graphs/register', { graph: word }],
    ['graphs/write', { graph: 'root', assert: [fact] }],
    ['events/commit', { consumer: word, offset: 1, agent: undefined }],
  ].map(([name, input]) => actor.call(name, JSON.parse(JSON.stringify({ agent, ...input }))));
}

test('a failed commit leaves no trace, and the same writes then succeed', async () => {
  const actor = await ownInProcess();
  await Promise.all(writeAll(actor, 'kept'));
  const look = async () => [
    await everythingIn(actor),
    (await actor.call('blackboard/get')).blackboard.claims,
    await actor.call('signals/list'),
    await actor.call('projects/list'),
  ];
  const before = await look();

  const writes = intercept(actor.parts.tables, 'write', () =>
    Promise.reject(new Error('the disk is full')),
  );
  const elsewhere = actor.call('tickets/create', { project: 'new', agent, title: 't' });
  const removal = actor.call('projects/remove', { project: 'default', agent });
  for (const refusal of await Promise.all(
    [...writeAll(actor, 'lost'), elsewhere, removal].map(refusalOf),
  )) {
    expect(refusal.status).toBe(503);
  }
  expect(await look()).toEqual(before);

  writes.end();
  const [, { ticket }] = await Promise.all(writeAll(actor, 'lost'));
  expect((await actor.call('tickets/list', { ticket: ticket.id })).tickets).toHaveLength(1);
  const { events } = await actor.call('events/list');
  expect(events.map(({ offset }) => offset)).toEqual(events.map((_, at) => at + 1));
});

test('who only waits goes on waiting when the write that woke it fails', async () => {
  const actor = await ownInProcess();
  const send = (text) => actor.call('messages/send', { agent, to: ['b'], text });
  const news = pending(actor.call('inbox/take', { agent: 'b', waitSeconds: 45 }));
  await actor.advance(0);
  const writes = intercept(actor.parts.tables, 'write', () => Promise.reject(new Error('full')));
  expect((await refusalOf(send('lost'))).status).toBe(503);
  writes.end();
  await send('kept');
  expect(await news.ended).toMatchObject({ signals: [{ summary: 'kept' }] });
});

test('a fault in applying a stored write ends the journal, and loses no other write', async () => {
  const actor = await ownInProcess();
  const create = (project) => actor.call('tickets/create', { project, agent, title: 't' });
  await create('faulty');
  const { tickets } = actor.parts.journal.engine.projects.get('faulty');
  intercept(tickets, 'fold', () => expect.fail('a fault'));
  // On the journal's own thread, that is its end.
  const ended = once(process, 'unhandledRejection');
  const [, { ticket }] = await Promise.all([create('faulty'), create('sound')]);
  expect((await ended)[0].message).toBe('a fault');
  expect((await actor.call('tickets/list', { project: 'sound' })).tickets).toEqual([ticket]);
});

test('a write is neither answered nor seen before it is synced', async () => {
  const actor = await ownInProcess();
  let sync;
  const writes = intercept(actor.parts.tables, 'write', async (pass) => {
    writes.end();
    await new Promise((resolve) => (sync = resolve));
    return pass();
  });
  const call = pending(actor.call('claims/acquire', { agent, paths: ['x'] }));
  await expect.poll(() => sync).toBeDefined();
  expect((await actor.call('claims/list')).claims).toEqual([]);
  expect((await actor.call('signals/list')).signals).toEqual([]);
  expect(call.outcome).toBeUndefined();
  sync();
  const { claim } = await call.ended;
  expect((await actor.call('blackboard/get')).blackboard.claims).toEqual([claim]);
});

test('after an unclean stop, the checkpoints and the tail give the same state', async () => {
  const [data, crashed] = [temporaryFolder(), temporaryFolder()];
  const journal = await ownActor('journal', { data, retainMs: 1 });
  const [{ claim }, { ticket }] = await Promise.all(writeAll(journal, 'checkpointed'));
  await journal.call('consumers/remove', { agent, consumer: 'checkpointed' });
  await journal.clock.advance(2_000);
  expect((await journal.call('events/list')).events).toEqual([]);
  await Promise.all(writeAll(journal, 'tail'));
  await journal.call('claims/release', { agent, claim: claim.id });
  await journal.call('tickets/remove', { agent, ticket: ticket.id });

  // The clock stands still, so nothing is being written and no checkpoint has the tail.
  cpSync(data, crashed, { recursive: true });
  const restarted = await ownActor('journal', { data: crashed, nowMs: journal.clock.now() });
  expect(await everythingIn(restarted)).toEqual(await everythingIn(journal));
  const conflict = restarted.call('claims/acquire', { agent: 'b', locks: ['tail'] });
  expect((await refusalOf(conflict)).code).toBe('claim_conflict');
});

test('a second server on one folder is refused, until the first has stopped', async () => {
  const data = temporaryFolder();
  const first = await ownActor('journal', { data });
  await expect(startServer({ port: 0, data })).rejects.toThrow(/another server is using/);
  const { ticket } = await first.call('tickets/create', { agent, title: 't' });
  await first.stop();
  const second = await ownActor('journal', { data });
  expect((await second.call('tickets/list')).tickets).toEqual([ticket]);
});

test('odd names come back from the store as they went in', async () => {
  const names = ['__proto__', '1', '-0', ' ', '\ufeffbom', '\uffff', '\u{10ffff}', 'é'.repeat(100)];
  names.push(`\ufeff${'x'.repeat(100)}`, '😀'.repeat(50), '\u2028', 'a:b', '../..', 'root ');
  const data = temporaryFolder();
  const read = (journal) =>
    Promise.all(
      names.flatMap((name) => [
        journal.call('entities/list', { project: name, graph: name }),
        journal.call('graph-consumers/list', { project: name, graph: name }),
        journal.call('graph-events/list', { project: name, graph: name }),
      ]),
    );
  const before = await ownActor('journal', { data });
  await Promise.all(
    names.flatMap((name) => {
      const place = { project: name, graph: name };
      const assert = names.map((entity) => ({ entity, attribute: name, ref: name }));
      return [
        before.call('graphs/register', { ...place, agent: name, requestId: name }),
        before.call('graphs/write', { ...place, agent: name, assert }),
        before.call('graph-events/commit', { ...place, consumer: name, offset: 1 }),
      ];
    }),
  );
  const written = await read(before);
  await before.stop();
  expect(await read(await ownActor('journal', { data }))).toEqual(written);
});
