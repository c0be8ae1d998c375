import { createHash } from 'node:crypto';
import { BoardcastError } from '../../src/protocol/errors.js';
import { LIMITS } from '../../src/protocol/limits.js';
import { DEFAULT_PROJECT } from '../../src/protocol/names.js';
import { repeat } from '../support.js';
import { type Board, type Cases, times } from './case.js';

const FACTS_PER_WRITE = 2_000;
const LARGE_BODY = 'x'.repeat(100_000);

type Fact = { entity: string; attribute: string; ref: string };

const unordered = (index: number): string =>
  createHash('sha1').update(String(index)).digest('hex').slice(0, 12);
const reference = (index: number): Fact => ({
  entity: 'hub',
  attribute: 'uses',
  ref: unordered(index),
});
const entity = (index: number): Fact => ({ entity: unordered(index), attribute: 'in', ref: 'all' });

async function load(
  { call }: Board,
  count: number,
  factAt: (index: number) => Fact,
): Promise<void> {
  for (let start = 0; start < count; start += FACTS_PER_WRITE) {
    const assert = times(Math.min(FACTS_PER_WRITE, count - start), (at) => factAt(start + at));
    await call('graphs/write', { graph: 'root', assert });
  }
}

async function assertAndRetract({ call }: Board, facts: Fact[]): Promise<void> {
  await call('graphs/write', { graph: 'root', assert: facts });
  await call('graphs/write', { graph: 'root', retract: facts });
}

function unless(code: string): (error: unknown) => void {
  return (error) => {
    if (!(error instanceof BoardcastError) || error.code !== code) throw error;
  };
}

export default {
  references: {
    state: { usual: 3_000, limit: 100_000, build: (board, count) => load(board, count, reference) },
    request: { usual: 400, limit: 4_000 },
    send: (board, size) =>
      assertAndRetract(
        board,
        times(size, (index) => reference(-1 - index)),
      ),
  },
  'unordered-ids': {
    state: { usual: 5_000, limit: 200_000, build: (board, count) => load(board, count, entity) },
    request: { usual: 200, limit: 2_000 },
    send: (board, size) =>
      assertAndRetract(
        board,
        times(size, (index) => entity(-1 - index)),
      ),
  },
  'empty-items': {
    request: { usual: 34_000, limit: 340_000 },
    send: ({ call }, size) =>
      call('events/append', { events: times(size, () => ({}) as never) }).catch(unless('invalid')),
  },
  'large-tickets': {
    state: {
      usual: 50,
      limit: 2_100,
      build: ({ call }, count) =>
        repeat(count, 4, () =>
          call('tickets/create', { title: 'Large', body: LARGE_BODY }).catch(unless('busy')),
        ),
    },
    async send({ call }) {
      const { tickets } = await call('tickets/list', { limit: 1 });
      await call('tickets/remove', { ticket: tickets[0]?.id ?? '' });
      await call('tickets/create', { title: 'Large', body: LARGE_BODY }).catch(unless('busy'));
    },
  },
  'a-backlog-of-writes': {
    request: { usual: 200, limit: LIMITS.callsPerConnection },
    send: ({ call }, size) =>
      Promise.all(times(size, () => call('events/append', { events: [{ kind: 'app.tick' }] }))),
  },
  'announce-one-file': {
    request: { usual: 120, large: 240, limit: 1_000 },
    send: ({ call }, size, round) =>
      Promise.all(
        times(size, (index) =>
          call('peers/announce', {
            agent: `agent-${index}`,
            intent: `Round ${round}`,
            paths: ['package.json'],
            requestId: `r${round}`,
          }),
        ),
      ),
  },
  'announce-until-full': {
    state: {
      usual: 20,
      limit: 2_000,
      build: ({ call }, count) =>
        repeat(count, 2, (index) =>
          call('peers/announce', {
            agent: `agent-${index}`,
            intent: 'Everything',
            paths: times(100, (file) => `part-${index}/${file}/index.ts`),
          }).catch(unless('busy')),
        ),
    },
    send: ({ call }, _size, round) =>
      call('peers/announce', { intent: `Round ${round}`, paths: ['README.md'] }),
  },
  'projects-come-and-go': {
    state: {
      usual: 200,
      limit: 10_000,
      build: ({ call }, count) =>
        repeat(count, 64, async (index) => {
          await call('claims/acquire', { project: `gone-${index}`, locks: ['l'] });
          await call('blackboard/get', { project: `gone-${index}` });
          await call('projects/remove', { project: `gone-${index}` });
        }),
    },
    async send({ call }, _size, round) {
      await call('claims/acquire', { project: `new-${round}`, locks: ['l'] });
      await call('projects/remove', { project: `new-${round}` });
    },
  },
  'remove-a-large-project': {
    request: { usual: 1_000, limit: 40_000 },
    prepare: (board, size) => load(board, size, entity),
    send: ({ call }) => call('projects/remove', { project: DEFAULT_PROJECT }),
  },
} satisfies Cases;
