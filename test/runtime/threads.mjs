// Actors for the tests that need real threads. It is the built runtime that both sides load.
import { isMainThread, threadId } from 'node:worker_threads';
import {
  call,
  defineActor,
  hostActor,
  sleep,
  tell,
  transfer,
  withOptions,
} from '../../dist/src/actors.js';

export const WORKER = defineActor('worker', {
  threadId: call(),
  double: call(),
  blockUntil: call(),
  explode: tell(),
  publish: tell(),
  spin: tell(),
  ask: call(),
  tick: tell(),
});
export const SLEEPER = defineActor('sleeper', { item: tell(), wake: call(), nap: call() });

export const KEYED = defineActor('keyed', { add: call(), leave: call() });
export const keyed = {
  actor: KEYED,
  keyed: true,
  thread: import.meta.url,
  create() {
    let count = 0;
    return {
      add: () => ++count,
      leave: (ms) => void setTimeout(() => void Promise.reject(new Error('left')), ms),
    };
  },
};

export const children = [
  {
    actor: SLEEPER,
    create({ generation, receive, clock }) {
      const items = [];
      return {
        item: (item) => void items.push(item),
        nap: (ms) => sleep(clock, ms).then(() => clock.now()),
        async wake(seen) {
          await generation.changed(seen, 'worker');
          receive();
          return items.splice(0);
        },
      };
    },
  },
  {
    actor: WORKER,
    neighbours: [SLEEPER],
    create: ({ ref, generation }) => ({
      threadId: () => threadId,
      double(bytes) {
        for (const at of bytes.keys()) bytes[at] *= 2;
        return transfer(bytes, [bytes.buffer]);
      },
      blockUntil: (flag) => Atomics.wait(flag, 0, 0),
      spin(ms) {
        for (const endMs = performance.now() + ms; performance.now() < endMs;);
      },
      ask: (ms, timeoutMs) => withOptions(ref(SLEEPER), { timeoutMs }).nap(ms),
      async tick() {
        for (;;) ref(SLEEPER).item(await ref(SLEEPER).nap(1_000));
      },
      explode() {
        throw new Error('boom');
      },
      publish(item) {
        ref(SLEEPER).item(item);
        generation.advance();
      },
    }),
  },
].map((child) => ({ ...child, thread: import.meta.url }));

if (!isMainThread) hostActor([...children, keyed]);
