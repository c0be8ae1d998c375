import { BoardcastError } from '../../src/client/index.js';
import { LIMITS } from '../../src/protocol/limits.js';
import { type Board, type Cases, times } from './case.js';

const CLAIM = { usual: 100, limit: LIMITS.pathsPerClaim };
/** As many patterns of a kilobyte as one transaction holds, with its remembered answer. */
const LONG_CLAIM = { usual: 10, limit: 400 };

const variants = (n: number): string =>
  `**/w${n}{,.test,.spec,.stories}.{ts,tsx,js,jsx,mjs,cjs,css,md}`;
const deep = (n: number): string => `${'{a,b}/'.repeat(6)}${'x/'.repeat(488)}f${n}.ts`;
/** No index tells these apart, and each comparison of two is long. */
const tangled = (n: number): string => `${'**/a/'.repeat(190)}*${n}*.ts`;

function claim({ call }: Board, agent: string, paths: string[]): Promise<unknown> {
  return call('claims/acquire', { agent, paths, ttlSeconds: 3_600 });
}

async function claimAndRead(board: Board, paths: string[]): Promise<void> {
  await claim(board, 'bench', paths);
  await board.call('blackboard/get', {});
  await board.call('claims/release', {});
}

const cases: Cases = {
  'claim-globs': {
    request: CLAIM,
    send: (board, size) => claimAndRead(board, times(size, variants)),
  },
  'claim-deep-choices': {
    request: LONG_CLAIM,
    send: (board, size) => claimAndRead(board, times(size, deep)),
  },
  'check-against-globs': {
    state: { ...CLAIM, build: (board, size) => claim(board, 'holder', times(size, variants)) },
    request: { usual: 2_000, limit: LIMITS.filesPerCheck },
    send: ({ call }, size) =>
      call('claims/check', {
        files: times(size, (n) => `src/p${n}/w${n % 100 ? `${n}x` : 7}.test.ts`),
      }),
  },
  'glob-beside-files': {
    state: {
      usual: 2_000,
      limit: 50_000,
      async build({ call }, size) {
        for (let from = 0; from < size; from += 1_000) {
          const files = times(1_000, (n) => `src/p${n % 50}/f${from + n}.ts`);
          await call('claims/acquire', { agent: `a${from}`, files, ttlSeconds: 3_600 });
        }
      },
    },
    async send(board) {
      await claim(board, 'bench', ['**/*.md', 'src/**/index.ts']);
      await board.call('claims/release', {});
    },
  },
  'announce-in-a-crowd': {
    state: {
      usual: 200,
      limit: 10_000,
      async build({ call }, size) {
        for (let from = 0; from < size; from += 200) {
          await Promise.all(
            times(200, (n) =>
              call('peers/announce', { agent: `a${from + n}`, intent: 'work', paths: ['src'] }),
            ),
          );
        }
      },
    },
    send: ({ call }, _size, round) =>
      call('peers/announce', { intent: `round ${round}`, paths: ['src/a.ts'] }),
  },
  'refuse-tangles': {
    state: { ...LONG_CLAIM, build: (board, size) => claim(board, 'holder', times(size, tangled)) },
    send: (board) =>
      claim(board, 'bench', [`${'a/'.repeat(500)}a.ts`]).catch((error: unknown) => {
        if (!(error instanceof BoardcastError) || error.code !== 'too_large') throw error;
      }),
  },
};

export default cases;
