import { FeedSocket } from '../src/load/feed-socket.js';
import type { Target } from '../src/load/plan.js';
import type { Bench } from './bench.js';
import { percentile } from './figures.js';

export const agent = 'bench';

const EVENTS_PER_CALL = 1_000;

export async function connect(bench: Bench, target: Target): Promise<FeedSocket> {
  const socket = await FeedSocket.open(target);
  bench.defer(() => socket.close());
  return socket;
}

/** Runs `task` for 0 to `count` - 1, so many at a time. */
export async function repeat(
  count: number,
  atOnce: number,
  task: (index: number) => Promise<unknown>,
): Promise<void> {
  let next = 0;
  const work = async (): Promise<void> => {
    while (next < count) await task(next++);
  };
  await Promise.all(Array.from({ length: atOnce }, work));
}

export function sampleEvent(number: number): { kind: string; data: unknown } {
  return { kind: 'app.test.passed', data: { number, suite: 'parser', durationMs: 125 } };
}

export function storeEvents(socket: FeedSocket, count: number): Promise<void> {
  const events = Array.from({ length: EVENTS_PER_CALL }, (_, number) => sampleEvent(number));
  return repeat(count / EVENTS_PER_CALL, 4, () => socket.call('events/append', { agent, events }));
}

/**
 * The median of each probe. They take turns, so whatever else the machine does falls on all alike.
 * As many rounds again go first, unmeasured, so that every server's code is compiled.
 */
export async function mediansInTurn<Probes extends (() => Promise<number>)[]>(
  rounds: number,
  probes: [...Probes],
): Promise<{ [Index in keyof Probes]: number }> {
  const tallies = probes.map((probe) => ({ probe, values: [] as number[] }));
  for (let round = -rounds; round < rounds; round += 1) {
    for (const { probe, values } of tallies) {
      const value = await probe();
      if (round >= 0) values.push(value);
    }
  }
  return tallies.map(({ values }) => percentile(values, 0.5)) as {
    [Index in keyof Probes]: number;
  };
}
