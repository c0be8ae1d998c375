import { expect, onTestFinished, test, vi } from 'vitest';
import { Journal } from '../../src/journal/journal.js';
import { upTo } from '../support/calls.js';
import { projectAt } from '../support/http.js';
import { ownActor } from '../support/server.js';

test('the next page is read while a subscriber has not read the last, and each is read once', async () => {
  const board = projectAt(await ownActor('gateway'));
  const events = Array(300).fill({ kind: 'app.x', data: 'x'.repeat(700) });
  for (const _ of upTo(6)) await board.call('events/append', { agent: 'a', events });
  const reads = vi.spyOn(Journal.prototype, 'readEncodedPage');
  onTestFinished(() => reads.mockRestore());
  const startsOfReads = () => reads.mock.calls.map(([{ after }]) => after);

  const stream = await board.follow({ after: 0 }, { path: '/events/stream', transport: 'json' });
  stream.pause();
  await expect.poll(startsOfReads).toEqual([0, 300]);
  // Its buffer has moved on to the gateway, and was not copied.
  await expect.poll(async () => (await reads.mock.results[0].value).frame.length).toBe(0);

  stream.resume();
  await stream.until(({ lastId }) => lastId?.endsWith(':1800'));
  expect(startsOfReads()).toEqual([0, 300, 600, 900, 1_200]);
});
