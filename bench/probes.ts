import { setTimeout as sleep } from 'node:timers/promises';
import type { Target } from '../src/load/plan.js';
import type { Message } from '../src/protocol/messages.js';
import type { FollowInput } from '../src/protocol/streams.js';
import type { Bench } from './bench.js';
import { connect } from './support.js';

/** What comes before these is not news, and must not be taken for a write's arrival. */
const FIRST_STATE = ['blackboard.snapshot', 'tickets.synced'];

/** Times a write, from its call to the next message of some kind on another socket. */
export type Probe = (write: () => Promise<unknown>) => Promise<number>;

export async function probeOf(
  bench: Bench,
  target: Target,
  stream: FollowInput,
  event: Message['event'],
): Promise<Probe> {
  let onArrival: ((atMs: number) => void) | undefined;
  const follower = await connect(bench, target);
  await new Promise<void>((resolve, reject) => {
    const listen = (message: Message): void => {
      if (FIRST_STATE.includes(message.event)) resolve();
      if (message.event === event) onArrival?.(performance.now());
    };
    follower.subscribe(stream, listen).catch(reject);
  });
  return async (write) => {
    const arrival = new Promise<number>((resolve) => (onArrival = resolve));
    const startMs = performance.now();
    const [arrivedMs] = await Promise.all([arrival, write()]);
    // The server finishes its pass, and the next probe finds it at rest.
    await sleep(1);
    return arrivedMs - startMs;
  };
}
