// What needs more than the journal: tokens, peers and the blackboard.
import { expect, test } from 'vitest';
import { BoardcastClient } from '../../src/client/index.js';
import { refusalOf } from '../support/calls.js';
import { ownActor } from '../support/server.js';

test('names, dead handovers, stale reviews and tokens, on one server', async () => {
  const server = await ownActor('gateway');
  const as = (agent) => (name, input) => server.call(name, { agent, ...input });
  const [a, lead] = [as('a@1'), as('lead')];
  const board = async () => (await server.call('blackboard/get')).blackboard;
  await lead('tickets/import', { tickets: [{ key: 'k', title: 'T', paths: ['src'] }] });
  await a('tickets/take');
  await as('quiet@086320')('peers/attach');

  const unknownTo = async (name) => {
    const answers = [
      await lead('reviews/request', { subject: 's', reviewer: name, ticket: 'k' }),
      await lead('handovers/publish', { note: 'n', to: name }),
      await lead('tickets/create', { title: 't', assignee: name }),
      await lead('messages/send', { text: 't', to: [name] }),
    ];
    return answers.flatMap(({ unknownNames = [] }) => unknownNames);
  };
  for (const name of ['a', 'a@1', 'quiet']) expect(await unknownTo(name)).toEqual([]);
  expect(await unknownTo('a@2')).toEqual(['a@2', 'a@2', 'a@2', 'a@2']);
  expect((await board()).reviews).toMatchObject([{ reviewer: 'a@2' }]);
  expect((await server.call('inbox/list', { for: 'a@1' })).open.reviews.count).toBe(0);

  const { handover } = await a('handovers/publish', { note: 'n', ticket: 'k' });
  const stream = new BoardcastClient({ url: server.url }).connect();
  const follower = stream.followBlackboard({});
  const card = () => follower.blackboard?.handovers.find(({ id }) => id === handover.id);
  await expect.poll(card, { interval: 5 }).toMatchObject({ createdAtMs: server.clock.now() });
  await lead('tickets/update', { ticket: 'k', assignee: 'b', force: true });
  await expect.poll(() => card().dead, { interval: 5 }).toBe('reassigned');
  stream.close();
  await as('b')('tickets/take', { ticket: 'k' });

  const withToken = async (rights) => {
    const { secret } = await lead('tokens/create', rights);
    return new BoardcastClient({ url: server.url, token: secret, agent: 'ci' });
  };
  const admin = await withToken({ role: 'admin', agents: ['ci'] });
  const held = await withToken({ role: 'write', agents: ['ci'] });
  const closing = { tickets: [{ key: 'k', title: 'T', status: 'done' }] };
  for (const [name, input] of [
    ['tickets/import', closing],
    ['tickets/remove', { ticket: 'k' }],
  ]) {
    expect((await refusalOf(held.call(name, input))).code).toBe('not_holder');
    expect((await refusalOf(held.call(name, { ...input, force: true }))).code).toBe('forbidden');
  }
  expect((await board()).claims).toMatchObject([{ agent: 'b' }]);
  await admin.call('tickets/import', { ...closing, force: true });
  await held.call('tickets/remove', { ticket: 'k' });
  expect(await board()).toMatchObject({ claims: [], reviews: [] });
  const { reviews } = await server.call('reviews/list');
  expect(reviews.map(({ stale }) => stale)).toEqual([true, true, true, true]);
  const withdrawn = await held.call('handovers/withdraw', { handover: handover.id });
  expect(withdrawn.handover.state).toBe('withdrawn');
});
