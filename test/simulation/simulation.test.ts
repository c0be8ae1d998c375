import { expect, test, vi } from 'vitest';
import { TicketReducer } from '../../src/domain/tickets/stream.js';
import { CHECKERS, faultsIn } from './checkers.js';
import { HARD_PATHS, pathsIn } from './hard-paths.js';
import { PLANTED_FAULTS } from './planted-faults.js';
import {
  deathsAsBlackboardOpens,
  readAtRefusedBarrier,
  tailOverflowsAtFullMailbox,
  ticketRemovedBetweenWatches,
} from './scenes.js';
import { tellStory } from './story.js';

// Limits so small that a short story lags, pages, outruns the monitor and runs out of credit.
vi.mock('../../src/protocol/limits.js', async (importOriginal) => {
  const original = await importOriginal();
  const small = {
    liveBytesPerConnection: 1_000,
    signalsPerProject: 25,
    feedMessageBytes: 1_000,
    nearEvents: 6,
    ticketsPerPage: 2,
    unreadChanges: 15,
  };
  return { ...original, LIMITS: { ...original.LIMITS, ...small } };
});

const { SEED, SOAK } = process.env;
const USUAL_SEEDS = 15;
const SEEDS_PER_TEST = SOAK ? 100 : 5;
const seeds = SEED
  ? [Number(SEED)]
  : Array.from({ length: SOAK ? 10_000 : USUAL_SEEDS }, (_, seed) => seed);
const groups = seeds.filter((_, at) => at % SEEDS_PER_TEST === 0);

/** Several tests look at the usual seeds' stories, and each is told only once. */
const usual = [];
const storyOf = (seed) =>
  seed < USUAL_SEEDS ? (usual[seed] ??= tellStory(seed)) : tellStory(seed);

test.each(groups)('every promise holds from seed %i on', { timeout: 300_000 }, async (first) => {
  for (const seed of seeds.filter((each) => each >= first && each < first + SEEDS_PER_TEST)) {
    const faults = await storyOf(seed).then(faultsIn, (error) => [error.stack]);
    expect(faults, `replay it with SEED=${seed} npm test -- simulation`).toEqual([]);
  }
});

test.each([
  [2388, 'a follower goes on from a floor whose removal is stored, and not yet applied'],
  [2680, "a removal is repeated while another takes the first one's receipt"],
])('every promise holds in story %i, where %s', async (seed) => {
  expect(faultsIn(await tellStory(seed))).toEqual([]);
});

test('a seed replays exactly', async () => {
  for (const seed of [7, 8, 13]) {
    const first = await storyOf(seed);
    expect(await tellStory(seed)).toEqual(first);
  }
});

test.skipIf(SEED)('the stories reach the hard paths', async () => {
  const unseen = new Set(HARD_PATHS);
  for (let seed = 0; seed < 40 && unseen.size > 0; seed++) {
    for (const path of pathsIn(await storyOf(seed))) unseen.delete(path);
  }
  expect([...unseen]).toEqual([]);
});

/** These faults show in few stories, so the search begins where each was last found. */
const FIRST_SEEDS = { convergent: 11, durable: 14 };

test.each(Object.keys(CHECKERS))('the %s checker catches its planted fault', async (name) => {
  let faults = [];
  for (let seed = FIRST_SEEDS[name] ?? 0; seed < 100 && faults.length === 0; seed++) {
    faults = [...CHECKERS[name](await tellStory(seed, PLANTED_FAULTS[name]))];
  }
  expect(faults).not.toEqual([]);
});

test('a ticket that was removed while nobody followed does not come back', async () => {
  const reducer = new TicketReducer();
  for (const message of await ticketRemovedBetweenWatches()) reducer.apply(message);
  expect(reducer.tickets.map(({ title }) => title)).toEqual(['kept']);
});

test('what overflows the tail comes from the store, once there is room to ask', async () => {
  const { messages, refusals } = await tailOverflowsAtFullMailbox(10);
  const offsets = messages.flatMap(({ data }) => data.events ?? []).map(({ offset }) => offset);
  expect(refusals).toBe(1);
  expect(offsets).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
});

test('a read whose barrier is refused is refused too, and shows nothing stale', async () => {
  expect(await readAtRefusedBarrier()).toMatchObject({ code: 'busy' });
});

// A builder that dies of it fails the run, by a rejection that nothing handles.
test('a blackboard that opens as the monitor dies is served after the restart', async () => {
  const messages = await deathsAsBlackboardOpens();
  expect(messages.map(({ event }) => event)).toEqual([
    'stream.ready',
    'stream.resync',
    'blackboard.snapshot',
  ]);
  expect(messages.at(-1).data.blackboard.complete).toBe(true);
});
