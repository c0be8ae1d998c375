import { getOrCreate, Queue } from './collections.js';

/** A queue for each project, served in rotation. */
export class FairQueue<Item extends { project: string }> {
  readonly #queues = new Map<string, Queue<Item>>();
  /** The queues that are passed over for now. */
  readonly #held = new Map<string, Queue<Item>>();
  /** It goes to the back as late as can be, and so behind those that come while it is served. */
  #served: string | undefined;

  /** Of all that can be served. */
  get isEmpty(): boolean {
    return this.#queues.size === 0;
  }

  get projects(): string[] {
    return [...this.#queues.keys()];
  }

  push(item: Item): void {
    this.#queueOf(item).push(item);
  }

  /** Puts an item back at the front of its project's queue. */
  unshift(item: Item): void {
    this.#queueOf(item).unshift(item);
  }

  /** The item whose turn it is. */
  peek(): Item | undefined {
    if (this.#served !== undefined && this.#queues.size > 1) this.#sendToBack(this.#served);
    this.#served = undefined;
    return this.#queues.values().next().value?.first;
  }

  /** Removes the item that `peek` gave. */
  shift(item: Item): void {
    const queue = this.#queueOf(item);
    queue.shift();
    if (queue.first) this.#served = item.project;
    else this.#queues.delete(item.project);
  }

  /** The project gets no turn until it is released. */
  hold(project: string): void {
    this.#held.set(project, this.#queues.get(project) ?? new Queue<Item>());
    this.#queues.delete(project);
  }

  release(project: string): void {
    const queue = this.#held.get(project);
    this.#held.delete(project);
    if (queue?.first) this.#queues.set(project, queue);
  }

  #sendToBack(project: string): void {
    const queue = this.#queues.get(project);
    this.#queues.delete(project);
    if (queue) this.#queues.set(project, queue);
  }

  #queueOf({ project }: Item): Queue<Item> {
    return this.#held.get(project) ?? getOrCreate(this.#queues, project, () => new Queue<Item>());
  }
}
