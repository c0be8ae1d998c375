import type { AddressInfo } from 'node:net';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import {
  probe,
  simulate,
  type SimulatedSystem,
  type SimulationFailure,
  sleep,
  startActors,
} from 'boardcast/actors';
import { expect, onTestFinished, test } from 'vitest';
import { moderators, rooms } from './children.js';
import { MODERATOR, ROOM } from './contracts.js';
import { serve } from './server.js';

/** Bob is late enough that Ann's post is nearly always through. */
async function twoPosts({ ref, clock }: SimulatedSystem): Promise<void> {
  const lobby = ref(ROOM, 'lobby');
  const ann = lobby.post('ann', 'first');
  await sleep(clock, 20);
  const lines = await Promise.all([ann, lobby.post('bob', 'second')]);
  expect(lines.map(({ number }) => number)).toEqual([1, 2]);
}

test('every line gets a number of its own, whatever is delayed', async () => {
  await simulate([moderators, rooms], twoPosts, { seeds: 100, delayMs: 100 });
});

test('a seed finds the race in a room that is not serial, and replays it', async () => {
  const planted = [moderators, { ...rooms, serial: false }] as const;
  const failureOf = (options: { seed?: number | string; seeds?: number }) =>
    simulate(planted, twoPosts, { ...options, delayMs: 100 }).then(
      () => expect.unreachable(),
      (failure: SimulationFailure) => failure,
    );
  const { seed, trace, message } = await failureOf({ seeds: 100 });
  expect(message).toContain('expected [ 1, 1 ] to deeply equal [ 1, 2 ]');
  expect((await failureOf({ seed })).trace).toEqual(trace);
});

test('a post gives up on a moderator that hangs, and the room goes on', async () => {
  const moderator = probe(MODERATOR, { clean: () => new Promise(() => {}) });
  await simulate([moderator, rooms], async ({ ref }) => {
    await expect(ref(ROOM, 'lobby').post('ann', 'a')).rejects.toMatchObject({ code: 'timeout' });
    moderator.answers.clean = (text) => text;
    expect(await ref(ROOM, 'lobby').post('ann', 'b')).toMatchObject({ number: 1, text: 'b' });
  });
  expect(moderator.received.map(({ values }) => values)).toEqual([['a'], ['b']]);
});

test('thousands of rooms run on threads, behind HTTP', { timeout: 60_000 }, async () => {
  const system = await startActors([moderators, rooms]);
  onTestFinished(() => system.stop());
  const names = Array.from({ length: 3_000 }, (_, at) => `room-${at}`);
  await Promise.all(names.map((name) => system.ref(ROOM, name).post('ann', `this is ${name}`)));
  expect(system.stats('room').actors).toBe(3_000);

  const server = await serve(system, 0);
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/room-7`;
  const input = Readable.from((await fetch(url)).body ?? []);
  expect((await fetch(url, { method: 'POST' })).status).toBe(400);
  await fetch(`${url}?author=bob&text=oh+heck`, { method: 'POST' });
  const heard: unknown[] = [];
  for await (const line of createInterface({ input }))
    if (heard.push(JSON.parse(line)) === 2) break;
  input.destroy();
  expect(heard).toEqual([
    { number: 1, author: 'ann', text: 'this is room-7' },
    { number: 2, author: 'bob', text: 'oh ****' },
  ]);
});
