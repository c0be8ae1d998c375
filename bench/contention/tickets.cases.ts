import type { CallInput } from '../../src/client/index.js';
import { LIMITS } from '../../src/protocol/limits.js';
import { type Board, type Case, type Cases, times } from './case.js';

type Row = Omit<CallInput<'tickets/import'>['tickets'][number], 'key' | 'title'>;

const ROWS_PER_IMPORT = 500;
const BACKLOG = { usual: 1_000, limit: LIMITS.ticketsPerProject - 10 };

/** The tickets have the keys `k0`, `k1` and so on. */
async function load({ call }: Board, count: number, rowAt: (index: number) => Row): Promise<void> {
  for (let start = 0; start < count; start += ROWS_PER_IMPORT) {
    const tickets = times(Math.min(ROWS_PER_IMPORT, count - start), (offset) => ({
      key: `k${start + offset}`,
      title: 'Work',
      ...rowAt(start + offset),
    }));
    await call('tickets/import', { tickets });
  }
}

function chain(board: Board, count: number): Promise<void> {
  return load(board, count, (index) =>
    index === 0 ? { status: 'review' } : { dependsOn: [`k${index - 1}`] },
  );
}

function claimAll({ call }: Board): Promise<unknown> {
  return call('claims/acquire', { agent: 'holder', paths: ['src'], ttlSeconds: 3_600 });
}

async function underOneClaim(board: Board, count: number): Promise<void> {
  await load(board, count, (index) => ({ paths: [`src/part-${index % 100}/${index}.ts`] }));
  await claimAll(board);
}

const hundredTake: Case['send'] = ({ call }) =>
  Promise.all(times(100, (index) => call('tickets/take', { agent: `taker-${index}` })));

export default {
  'take-behind-dependencies': { state: { ...BACKLOG, build: chain }, send: hundredTake },
  'take-behind-a-claim': {
    state: { ...BACKLOG, build: underOneClaim },
    async send(board, size, round) {
      await hundredTake(board, size, round);
      await board.call('claims/release', { agent: 'holder' });
      await claimAll(board);
    },
  },
  'filtered-lists': {
    state: { ...BACKLOG, build: underOneClaim },
    async send({ call }) {
      await call('tickets/list', { ready: true });
      await call('tickets/list', { status: 'doing' });
      await call('tickets/list', { assignee: 'holder' });
      await call('tickets/list', { label: 'urgent' });
    },
  },
  'depend-on-a-chain': {
    state: {
      ...BACKLOG,
      async build(board, count) {
        await chain(board, count);
        const end = { key: 'end', title: 'End', dependsOn: [`k${count - 1}`] };
        await board.call('tickets/import', { tickets: [end] });
      },
    },
    async send({ call }) {
      const { ticket } = await call('tickets/create', { title: 'Last' });
      await call('tickets/update', { ticket: ticket.id, dependsOn: ['end'] });
      await call('tickets/remove', { ticket: ticket.id });
    },
  },
  'finish-a-blocker': {
    state: {
      ...BACKLOG,
      build: (board, count) =>
        load(board, count, (index) => ({ dependsOn: index === 0 ? [] : ['k0'] })),
    },
    async send({ call }) {
      await call('tickets/update', { ticket: 'k0', status: 'done' });
      await call('tickets/update', { ticket: 'k0', status: 'review' });
      await call('tickets/take', {});
    },
  },
  'remove-a-blocker': {
    request: { usual: 100, limit: 10_000 },
    async prepare(board, size) {
      await board.call('tickets/import', { tickets: [{ key: 'blocker', title: 'First' }] });
      await load(board, size, () => ({ body: 'x'.repeat(1_000), dependsOn: ['blocker'] }));
    },
    send: ({ call }) => call('tickets/remove', { ticket: 'blocker' }),
  },
} satisfies Cases;
