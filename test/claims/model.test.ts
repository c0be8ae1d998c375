import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ownActor } from '../support/server.js';
import { areRivals } from './rules.js';

const RUNS = process.env.SOAK ? 200 : 10;

const hold = fc.record({
  agent: fc.constantFrom('a', 'b', 'c', 'd'),
  paths: fc.subarray(['lib', 'lib/a', 'lib/b', 'docs'], { maxLength: 2 }),
  locks: fc.subarray(['merge', 'port'], { maxLength: 1 }),
  mode: fc.constantFrom('exclusive', 'exclusive', 'shared'),
  ttlSeconds: fc.constantFrom(5, 30),
});
const action = fc.constantFrom('try', 'wait', 'wait', 'wait', 'release', 'take', 'hand', 'tick');
const story = fc.array(fc.record({ action, hold, isHasty: fc.boolean() }), { minLength: 30 });

/** Plays the log on a model of two plain maps, and checks it after every transaction. */
function checkHistory(events) {
  const [held, queue] = [new Map(), new Map()];
  let lastFence = 0;
  for (const [at, { kind, tx, data }] of events.entries()) {
    if (kind === 'claim.granted') {
      const previous = events[at - 1];
      const place = previous?.tx === tx && previous.kind === 'wait.left' && previous.offset;
      const joined = place
        ? events.find(({ subject }) => subject === previous.subject).offset
        : Infinity;
      const ahead = [...queue.values()].filter((waiter) => waiter.joined < joined);
      expect(ahead.filter((waiter) => areRivals(waiter, data))).toEqual([]);
    }
    if (kind === 'claim.granted' || kind === 'claim.moved') {
      expect(data.fence).toBeGreaterThan(lastFence);
      lastFence = data.fence;
    }
    if (kind === 'claim.released' || kind === 'claim.expired') held.delete(data.id);
    else if (kind.startsWith('claim.')) held.set(data.id, data);
    else if (kind === 'wait.joined') queue.set(data.id, { ...data, joined: events[at].offset });
    else if (kind === 'wait.left') queue.delete(data.id);
    if (events[at + 1]?.tx === tx) continue;
    const claims = [...held.values()];
    expect(claims.filter((a) => claims.some((b) => a !== b && areRivals(a, b)))).toEqual([]);
  }
  return [...held.values()];
}

test('rivals never hold at once, nobody jumps the queue, and every waiter is served', async () => {
  const journal = await ownActor('journal');
  let runs = 0;
  let waitsServed = 0;
  const property = fc.asyncProperty(story, async (steps) => {
    const project = `run-${++runs}`;
    const call = (name, input) => journal.call(name, { project, ...input });
    const unexpected = [];
    const allow = (codes) => (error) => codes.includes(error.code) || unexpected.push(error);
    let waiting = 0;
    const waitUntilServed = async (wanted) => {
      const { code } = await call('claims/acquire', { ...wanted, waitSeconds: 20 }).catch(
        (error) => {
          allow(['claim_conflict', 'deadlock'])(error);
          return error;
        },
      );
      if (code === 'claim_conflict') await waitUntilServed(wanted);
      else waiting -= 1;
    };
    const actions = {
      try: (wanted) => call('claims/acquire', wanted),
      async wait(wanted) {
        waiting += 1;
        void waitUntilServed(wanted);
      },
      release: ({ agent }) => call('claims/release', { agent }),
      async take({ agent, paths, ttlSeconds }) {
        await call('tickets/create', { agent, title: 't', paths });
        await call('tickets/take', { agent, ttlSeconds });
      },
      async hand({ agent }) {
        const [claim] = (await call('claims/list')).claims;
        if (!claim) return;
        const offer = { agent: claim.agent, note: 'n', claims: [claim.id] };
        const { handover } = await call('handovers/publish', offer);
        await call('handovers/take', { agent, handover: handover.id });
      },
      tick: () => journal.clock.advance(7_000),
    };

    const started = [];
    for (const { action: name, hold: wanted, isHasty } of steps) {
      if (wanted.paths.length + wanted.locks.length === 0) continue;
      const done = actions[name](wanted).catch(
        allow(['claim_conflict', 'not_holder', 'not_found']),
      );
      started.push(done);
      if (!isHasty || name === 'tick') await done;
    }
    await Promise.all(started);
    // Each waiter may have to sit out one whole lease of every other.
    for (let rounds = 4 * waiting + 4; waiting > 0 && rounds > 0; rounds--) {
      await journal.clock.advance(15_000);
    }
    expect([waiting, unexpected]).toEqual([0, []]);

    const { events } = await call('events/list', { limit: 10_000 });
    expect(checkHistory(events)).toEqual((await call('claims/list')).claims);
    waitsServed += events.filter(({ kind }) => kind === 'wait.joined').length;
    await call('projects/remove', { agent: 'a' });
  });
  await fc.assert(property, { seed: 4, numRuns: RUNS, endOnFailure: true });
  expect(waitsServed).toBeGreaterThan(5 * RUNS);
});
