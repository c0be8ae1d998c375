// Both ends of a stream. The generator may run a window ahead of its reader, who gives it more
// whenever half of that has been read.
import type { Call, Listener } from './link.js';
import { Type } from './pipe.js';
import type { Request } from './responder.js';

const WINDOW = 32;

/** A failure comes after the items that were sent before it, but an abort drops them. */
export function readStream(
  begin: (hear: Listener) => Call | undefined,
  raise: (error: Error) => never,
  abortError: () => Error | undefined,
): AsyncIterableIterator<unknown> {
  const items: unknown[] = [];
  const waiting: (() => void)[] = [];
  let end: { failure?: Error } | undefined;
  let read = 0;
  const hear: Listener = (type, value) => {
    if (type === Type.item) items.push(value);
    else end = type === Type.failure ? { failure: value as Error } : {};
    for (const wake of waiting.splice(0)) wake();
  };
  const call = begin(hear);
  const leave = (failure?: Error): void => {
    call?.link.cancel(call, 'aborted');
    items.length = 0;
    hear(Type.failure, failure);
  };
  const reader: AsyncIterableIterator<unknown> = {
    [Symbol.asyncIterator]: () => reader,
    async next() {
      while (items.length === 0 && !end) await new Promise<void>((wake) => waiting.push(wake));
      const aborted = items.length > 0 && abortError();
      if (aborted) leave(aborted);
      if (items.length > 0) {
        if (++read % (WINDOW / 2) === 0) call?.link.follow(call, Type.more);
        return { done: false, value: items.shift() };
      }
      const failure = end?.failure;
      end = {};
      return failure
        ? await Promise.reject(failure).catch(raise)
        : { done: true, value: undefined };
    },
    return: async () => ({ done: true, value: leave() }),
  };
  return reader;
}

/** Leaving the loop ends the generator, so its `finally` runs when the reader goes. */
export async function writeStream(items: unknown, request: Request): Promise<void> {
  let credit = WINDOW;
  let wake: (() => void) | undefined;
  request.onMore = () => {
    credit += WINDOW / 2;
    wake?.();
  };
  // A generator must begin at once, while it can still ask for its `signal()`.
  const iterable = items instanceof Promise ? await items : items;
  for await (const item of iterable as AsyncIterable<unknown>) {
    if (request.isCallerGone) return;
    request.reply(Type.item, item);
    if (--credit === 0) await new Promise<void>((resolve) => (wake = resolve));
    if (request.isCallerGone) return;
  }
}
