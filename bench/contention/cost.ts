// Does a request cost its own size, and not that of the state beside it? Cost is the server's CPU
// time, which other work on the machine changes far less than it does the time to an answer.
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { mediansInTurn } from '../support.js';
import type { Case, Sizes } from './case.js';
import { MeteredServer } from './server.js';

const TARGETS = { perTenTimesTheRequest: 12, besideMoreState: 1.5 };
/** By CPU and not by the clock, so that a busy machine does as many rounds as a quiet one. */
const SAMPLE = { cpuMs: 40, rounds: 200 };
/** Until its code is compiled, a server's cost is mostly the compiler's, whatever the size. */
const WARM_UP = { cpuMs: 1_200, rounds: 400 };
const SAMPLES = 5;

type Sample = () => Promise<number>;

export async function* costs(bench: Bench, subject: Case): AsyncIterable<Figure> {
  const { state, request } = subject;
  const usual = request?.usual ?? 1;
  const samplerOf = await serverWith(bench, subject, state?.usual);
  const compare = (measured: Sample): Promise<[number, number]> =>
    mediansInTurn(bench.size(SAMPLES, 1), [measured, samplerOf(usual)]);

  if (state) {
    const large = largeOf(state);
    const besideMore = await serverWith(bench, subject, large);
    const what = `CPU beside ${count(large)}, against ${count(state.usual)}`;
    const { atMost = TARGETS.besideMoreState } = state;
    yield ratio(
      what,
      await compare(besideMore(usual)),
      ' ms',
      atMost === null ? undefined : { atMost },
    );
  }
  if (request) {
    const large = largeOf(request);
    const what = `CPU for a request of ${count(large)}, against ${count(usual)}`;
    const atMost = (TARGETS.perTenTimesTheRequest * large) / (10 * usual);
    yield ratio(what, await compare(samplerOf(large)), ' ms', { atMost });
  }
}

/** Starts a server, and builds the state in it. Returns what samples requests of a size there. */
async function serverWith(
  bench: Bench,
  subject: Case,
  stateSize = 0,
): Promise<(size: number) => Sample> {
  const server = new MeteredServer(bench, bench.folder());
  const board = await server.ready();
  if (subject.state) await server.whileUp(subject.state.build(board, stateSize));
  let round = 0;

  async function cpuMsOf(size: number, rounds: number): Promise<number> {
    let cpuMs = -(await server.cpuMs());
    for (const last = round + rounds; round < last;) {
      round += 1;
      if (subject.prepare) {
        cpuMs += await server.cpuMs();
        await subject.prepare(board, size, round);
        cpuMs -= await server.cpuMs();
      }
      await subject.send(board, size, round);
    }
    return cpuMs + (await server.cpuMs());
  }

  /** The CPU of one round. The meter is read seldom, so that its own cost is lost in theirs. */
  async function sample(size: number, until: typeof SAMPLE): Promise<number> {
    const startMs = await server.cpuMs();
    let [rounds, cpuMs] = [0, 0];
    do {
      const more = Math.ceil((rounds + 1) / 2);
      cpuMs += await cpuMsOf(size, more);
      rounds += more;
    } while (rounds < until.rounds && (await server.cpuMs()) - startMs < until.cpuMs);
    return cpuMs / rounds;
  }

  await server.whileUp(sample(subject.request?.usual ?? 1, bench.size(WARM_UP, SAMPLE)));
  return (size) => () => server.whileUp(sample(size, SAMPLE));
}

function largeOf({ usual, large = 10 * usual }: Sizes): number {
  return large;
}

function count(size: number): string {
  return size.toLocaleString('en-US');
}
