import { expect, test } from 'vitest';
import { upTo } from '../support/calls.js';
import { projectAt } from '../support/http.js';
import { intercept, ownInProcess } from '../support/in-process.js';

test('the next page is read while a subscriber has not read the last, and each is read once', async () => {
  const server = await ownInProcess();
  const board = projectAt(server);
  const events = Array(300).fill({ kind: 'app.x', data: 'x'.repeat(700) });
  for (const _ of upTo(6)) await board.call('events/append', { agent: 'a', events });
  let firstPage;
  const reads = intercept(server.parts.journal, 'readEncodedPage', (pass) => {
    const page = pass();
    firstPage ??= page;
    return page;
  });
  const startsOfReads = () => reads.messages.map(([{ after }]) => after);

  const stream = await board.follow({ after: 0 }, { path: '/events/stream', transport: 'json' });
  stream.pause();
  await expect.poll(startsOfReads).toEqual([0, 300]);
  // Its buffer has moved on to the gateway, and was not copied.
  await expect.poll(async () => (await firstPage).frame.length).toBe(0);

  stream.resume();
  await stream.until(({ lastId }) => lastId?.endsWith(':1800'));
  expect(startsOfReads()).toEqual([0, 300, 600, 900, 1_200]);
});
