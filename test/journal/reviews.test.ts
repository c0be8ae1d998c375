import { expect, test } from 'vitest';
import { projectAt } from '../support/http.js';
import { sharedServer } from '../support/server.js';

const server = sharedServer();

const request = async (board, input) =>
  (await board.call('reviews/request', { agent: 'author', subject: 's', ...input })).review;

test('a verdict is for the reviewed commit, by somebody else, and given once', async () => {
  const board = projectAt(server);
  const { id: review } = await request(board, { commit: 'abc1234def' });
  const approval = { agent: 'b', review, verdict: 'approve' };
  const refused = (input) => board.refusal('reviews/answer', { ...approval, ...input });
  expect(await refused({ agent: 'author' })).toMatchObject({ status: 403, code: 'forbidden' });
  expect(await refused({ commit: 'abc1235' })).toMatchObject({
    status: 409,
    code: 'version_conflict',
  });
  expect((await board.call('blackboard/get')).blackboard.reviews).toHaveLength(1);

  const answered = await board.call('reviews/answer', {
    ...approval,
    commit: 'abc1234',
    note: 'ok',
  });
  expect(answered.review).toMatchObject({ state: 'answered', verdict: 'approve', stale: false });
  expect((await refused({ verdict: 'changes' })).code).toBe('version_conflict');
  expect((await board.call('blackboard/get')).blackboard.reviews).toEqual([]);
  expect((await board.call('reviews/list', { review })).reviews).toEqual([answered.review]);
});

test('a new request on the same ticket shows the old approval as stale', async () => {
  const board = projectAt(server);
  const { id: ticket } = (await board.call('tickets/create', { agent: 'a', title: 't' })).ticket;
  const unrelated = await request(board);
  const first = await request(board, { ticket, commit: '1111111' });
  await board.call('reviews/answer', { agent: 'b', review: first.id, verdict: 'approve' });
  const second = await request(board, { ticket, commit: '2222222' });
  expect((await board.call('reviews/list', { ticket })).reviews).toMatchObject([
    { id: first.id, verdict: 'approve', stale: true },
    { id: second.id, state: 'open', stale: false },
  ]);
  expect((await board.call('reviews/list')).reviews[0]).toEqual(unrelated);
});

test('only its author withdraws a review', async () => {
  const board = projectAt(server);
  const { id: review } = await request(board);
  expect((await board.refusal('reviews/withdraw', { agent: 'b', review })).code).toBe('not_holder');
  await board.call('reviews/withdraw', { agent: 'author', review });
  expect((await board.call('reviews/list')).reviews).toMatchObject([{ state: 'withdrawn' }]);
});
