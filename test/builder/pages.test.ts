import { expect, test } from 'vitest';
import { LISTS } from '../../src/protocol/blackboard.js';
import { projectAt } from '../support/http.js';
import { sharedServer } from '../support/server.js';

const server = sharedServer();

test('the pages of a blackboard are its lists, after changes too', async () => {
  const board = projectAt(server);
  const claim = (agent) => board.call('claims/acquire', { agent, locks: [agent] });
  async function expectWhole(limit, brief?) {
    const pages = [];
    do pages.push(await board.call('blackboard/get', { limit, brief, after: pages.at(-1)?.next }));
    while (pages.at(-1).next);
    const { blackboard } = await board.call('blackboard/get', { brief });
    const lists = [...LISTS, 'queue'];
    for (const list of lists) {
      expect(
        pages.flatMap((page) => page.blackboard[list] ?? []),
        list,
      ).toEqual(blackboard[list] ?? []);
    }
    expect(pages).toHaveLength(
      Math.ceil(lists.flatMap((list) => blackboard[list] ?? []).length / limit),
    );
  }
  for (const agent of 'abc') await claim(agent);
  await board.call('messages/send', { agent: 'a', text: 'Why?', ask: true });
  await expectWhole(2);

  await board.call('claims/release', { agent: 'b' });
  await claim('d');
  await board.refusal('claims/acquire', { agent: 'e', locks: ['a'], waitSeconds: 0.001 });
  await expectWhole(1);
  await expectWhole(2, true);
  expect((await board.refusal('blackboard/get', { limit: 1, after: 'x' })).code).toBe('invalid');
});
