// Does a request cost its own size, and not that of the state beside it? Cost is the server's CPU
// time, which other work on the machine changes far less than it does the time to an answer.
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { mediansInTurn } from '../support.js';
import type { Case, Sizes } from './case.js';
import { MeteredServer } from './server.js';

const TARGETS = { perTenTimesTheRequest: 12, besideMoreState: 1.5 };
/** A sample repeats the request for this long, so that reading the meter is lost in it. */
const SAMPLE_MS = 60;
const SAMPLES = 7;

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
    const atMost = state.atMost ?? TARGETS.besideMoreState;
    yield ratio(what, await compare(besideMore(usual)), ' ms', { atMost });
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

  async function sample(size: number): Promise<number> {
    const [firstRound, endMs] = [round, performance.now() + SAMPLE_MS];
    let cpuMs = -(await server.cpuMs());
    do {
      round += 1;
      if (subject.prepare) {
        cpuMs += await server.cpuMs();
        await subject.prepare(board, size, round);
        cpuMs -= await server.cpuMs();
      }
      await subject.send(board, size, round);
    } while (performance.now() < endMs);
    return (cpuMs + (await server.cpuMs())) / (round - firstRound);
  }
  return (size) => () => server.whileUp(sample(size));
}

function largeOf({ usual, large = 10 * usual }: Sizes): number {
  return large;
}

function count(size: number): string {
  return size.toLocaleString('en-US');
}
