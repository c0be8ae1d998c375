import { setImmediate } from 'node:timers/promises';

/** Time and chance. Everything that happens is a task in one queue, so a seed replays it all. */
export class World {
  nowMs = Date.UTC(2030, 0, 1);
  #state;
  /** Latest first. */
  #tasks = [];

  constructor(seed) {
    this.#state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  }

  /** Xorshift. */
  random = () => {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return (this.#state >>> 0) / 2 ** 32;
  };

  below = (limit) => Math.floor(this.random() * limit);
  pick = (items) => items[this.below(items.length)];
  chance = (share) => this.random() < share;

  /** Mostly prompt, and now and then long enough to be overtaken by many other things. */
  delayMs() {
    return this.chance(0.05) ? this.below(60) : this.below(3);
  }

  after(delayMs, run) {
    const task = { dueMs: this.nowMs + Math.max(0, delayMs), run };
    this.#tasks.splice(this.#tasks.findLastIndex(({ dueMs }) => dueMs > task.dueMs) + 1, 0, task);
    return () => (task.run = undefined);
  }

  sleep(delayMs) {
    return new Promise((resolve) => this.after(delayMs, resolve));
  }

  /** Delivers in order, as a port or a TCP connection does. */
  lane() {
    let lastMs = 0;
    return (run) => {
      lastMs = Math.max(lastMs, this.nowMs + this.delayMs());
      this.after(lastMs - this.nowMs, run);
    };
  }

  clock = {
    now: () => this.nowMs,
    monotonic: () => this.nowMs,
    after: (delayMs, run) => this.after(delayMs, run),
    yield: () => this.sleep(0),
  };

  /** Runs tasks until `story` has ended. Each task's promises settle before the next one starts. */
  async play(story, limitMs) {
    const endMs = this.nowMs + limitMs;
    let isOver = false;
    const ended = story.finally(() => (isOver = true));
    ended.catch(() => {});
    while (!isOver) {
      const task = this.#tasks.pop();
      if (!task || task.dueMs > endMs) throw new Error('the story hangs');
      if (!task.run) continue;
      this.nowMs = task.dueMs;
      task.run();
      await setImmediate();
    }
    return ended;
  }
}
