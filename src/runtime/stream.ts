// Both ends of a stream. The generator may run a window ahead of its reader, who gives it more
// whenever half of that has been read.
import { Type } from './pipe.js';
import type { Call, Reader } from './link.js';

const WINDOW = 32;

export class StreamReader implements Reader, AsyncIterableIterator<unknown> {
  readonly #call: Call | undefined;
  readonly #raise: (error: Error) => never;
  readonly #abortError: () => Error | undefined;
  readonly #items: unknown[] = [];
  readonly #waiting: (() => void)[] = [];
  #read = 0;
  #isOver = false;
  #failure: Error | undefined;

  constructor(
    begin: (reader: Reader) => Call | undefined,
    raise: (error: Error) => never,
    abortError: () => Error | undefined,
  ) {
    this.#raise = raise;
    this.#abortError = abortError;
    try {
      this.#call = begin(this);
    } catch (error) {
      this.reject(error as Error);
    }
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  /** A failure comes after the items that were sent before it, but an abort drops them. */
  async next(): Promise<IteratorResult<unknown>> {
    while (this.#items.length === 0 && !this.#isOver)
      await new Promise<void>((resolve) => this.#waiting.push(resolve));
    const aborted = this.#items.length > 0 && this.#abortError();
    if (aborted) {
      this.#items.length = 0;
      this.reject(aborted);
    }
    if (this.#items.length > 0) {
      if (++this.#read % (WINDOW / 2) === 0) this.#call?.link.follow(this.#call, Type.more);
      return { done: false, value: this.#items.shift() };
    }
    const failure = this.#failure;
    this.#failure = undefined;
    return failure ? this.#raise(failure) : { done: true, value: undefined };
  }

  async return(): Promise<IteratorResult<unknown>> {
    this.#call?.link.follow(this.#call, Type.cancel, 'aborted');
    this.#call?.link.end(this.#call);
    this.#items.length = 0;
    this.#failure = undefined;
    this.resolve();
    return { done: true, value: undefined };
  }

  push(item: unknown): void {
    this.#items.push(item);
    this.#waiting.shift()?.();
  }

  resolve(): void {
    this.#isOver = true;
    for (const wake of this.#waiting.splice(0)) wake();
  }

  reject(error: Error): void {
    this.#failure = error;
    this.resolve();
  }
}

export interface StreamWriter {
  readonly isCallerGone: boolean;
  /** Is called when the reader has room for more, or has gone. */
  onMore: (() => void) | undefined;
  sendItem(item: unknown): void;
}

/** Leaving the loop ends the generator, so its `finally` runs when the reader goes. */
export async function writeStream(items: unknown, writer: StreamWriter): Promise<void> {
  let credit = WINDOW;
  let wake: (() => void) | undefined;
  writer.onMore = () => {
    credit += WINDOW / 2;
    wake?.();
  };
  for await (const item of (items instanceof Promise
    ? await items
    : items) as AsyncIterable<unknown>) {
    if (writer.isCallerGone) return;
    writer.sendItem(item);
    if (--credit === 0) await new Promise<void>((resolve) => (wake = resolve));
    if (writer.isCallerGone) return;
  }
}
