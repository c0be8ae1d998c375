// Actors for the tests that need real threads. It is the built runtime that both sides load.
import { isMainThread, threadId } from 'node:worker_threads';
import { call, defineActor, hostActor, tell, transfer } from '../../dist/src/runtime/index.js';

export const WORKER = defineActor('worker', {
  threadId: call(),
  double: call(),
  blockUntil: call(),
  explode: tell(),
  publish: tell(),
});
export const SLEEPER = defineActor('sleeper', { item: tell(), wake: call() });

export const children = [
  {
    actor: SLEEPER,
    create({ generation, receive }) {
      const items = [];
      return {
        item: (item) => void items.push(item),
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

if (!isMainThread) hostActor(children);
