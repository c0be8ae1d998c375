import type { BoardcastError, CallInput } from '../../src/client/index.js';
import { ignore } from '../../src/common/log.js';
import { LIMITS } from '../../src/protocol/limits.js';
import { type Board, type Case, type Cases, times } from './case.js';

type Wanted = (agent: number) => Omit<CallInput<'claims/acquire'>, 'agent'>;

const SIZES = { usual: 10, large: 499, limit: LIMITS.waitersPerProject - 1 };

const lock: Wanted = () => ({ locks: ['merge:main'] });
const paths: Wanted = (agent) => ({ paths: ['src/**/*.ts'], files: [`notes/${agent}.md`] });
/** One writer to four readers. */
const readers: Wanted = (agent) => ({ paths: ['db'], mode: agent % 5 ? 'shared' : 'exclusive' });

/** Agents that stand in one queue. Each goes back to its end when it has had its turn. */
class Ring {
  readonly #board: Board;
  readonly #wanted: Wanted;
  readonly #turns: Promise<string>[] = [];
  #joined = 0;

  constructor(board: Board, wanted: Wanted) {
    this.#board = board;
    this.#wanted = wanted;
  }

  join(): void {
    const agent = `agent-${this.#joined}`;
    const input = { agent, waitSeconds: LIMITS.waitSeconds, ...this.#wanted(this.#joined++) };
    const ask = (): Promise<string> =>
      this.#board.call('claims/acquire', input).then(
        () => agent,
        (error: BoardcastError) =>
          error.code === 'claim_conflict' ? ask() : Promise.reject(error),
      );
    const turn = ask();
    turn.catch(ignore);
    this.#turns.push(turn);
  }

  async handOff(): Promise<void> {
    await this.#board.call('claims/release', { agent: await this.#turns.shift() });
    await this.#turns[0];
    this.join();
  }
}

const rings = new WeakMap<Board, Ring>();

function queueFor(wanted: Wanted, follow: { brief?: true }): NonNullable<Case['state']> {
  async function build(board: Board, size: number): Promise<void> {
    const ring = new Ring(board, wanted);
    rings.set(board, ring);
    times(size + 1, () => ring.join());
    // Calls on one socket are decided in order, so this one comes after them all.
    await board.call('claims/release', {});
    await new Promise((onMessage) =>
      board
        .connect()
        .subscribe({ follow: 'blackboard', frames: 'patch,signals', ...follow }, { onMessage }),
    );
  }
  return { ...SIZES, build };
}

const handOff = async (board: Board): Promise<void> => rings.get(board)?.handOff();

function handOffs(wanted: Wanted): Case {
  return { state: { ...queueFor(wanted, { brief: true }), atMost: 2 }, send: handOff };
}

async function claimElsewhere({ call }: Board): Promise<void> {
  await call('claims/acquire', { paths: ['docs/guide.md'] });
  await call('claims/release', {});
}

export default {
  'hand-off-of-a-lock': handOffs(lock),
  'hand-off-of-paths': handOffs(paths),
  'hand-off-among-readers': handOffs(readers),
  'unrelated-claim': { state: queueFor(paths, {}), send: claimElsewhere },
  // What is sent is the square of the queue, so only the others' wait has a target.
  'hand-off-followed-in-full': { state: { ...queueFor(lock, {}), atMost: null }, send: handOff },
} satisfies Cases;
