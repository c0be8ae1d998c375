export function getOrCreate<Key, Value>(
  map: { get(key: Key): Value | undefined; set(key: Key, value: Value): unknown },
  key: Key,
  create: () => Value,
): Value {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = create()));
  return value;
}

const NOTHING: ReadonlySet<never> = new Set();

/** Sets of values by key. A key lasts as long as it has a value. */
export class MultiMap<Key, Value> {
  readonly #sets = new Map<Key, Set<Value>>();

  get(key: Key): ReadonlySet<Value> {
    return this.#sets.get(key) ?? NOTHING;
  }

  keys(): Iterable<Key> {
    return this.#sets.keys();
  }

  add(key: Key, value: Value): void {
    getOrCreate(this.#sets, key, () => new Set<Value>()).add(value);
  }

  clear(): void {
    this.#sets.clear();
  }

  delete(key: Key, value: Value): void {
    const values = this.#sets.get(key);
    if (values?.delete(value) && values.size === 0) this.#sets.delete(key);
  }
}

export function unique<Value>(values: Iterable<Value>): Value[] {
  if (Array.isArray(values) && values.length < 2) return values.slice() as Value[];
  return [...new Set(values)];
}

/** The index of the first item that is not before, in a list where those that are come first. */
export function partitionPoint<Item>(
  items: readonly Item[],
  isBefore: (item: Item) => boolean,
): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBefore(items[middle]!)) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function insertSorted(names: string[], name: string): void {
  const index = partitionPoint(names, (other) => other < name);
  names.splice(index, 0, name);
}

export function removeSorted(names: string[], name: string): void {
  const index = partitionPoint(names, (other) => other < name);
  if (names[index] === name) names.splice(index, 1);
}

interface Link<Item> {
  item: Item;
  next: Link<Item> | undefined;
}

/** First in, first out. An array or a Set takes longer to give up its first item, the more it has. */
export class Queue<Item> {
  #first: Link<Item> | undefined;
  #last: Link<Item> | undefined;

  get first(): Item | undefined {
    return this.#first?.item;
  }

  push(item: Item): void {
    const link = { item, next: undefined };
    if (this.#first && this.#last) this.#last.next = link;
    else this.#first = link;
    this.#last = link;
  }

  unshift(item: Item): void {
    if (this.#first) this.#first = { item, next: this.#first };
    else this.push(item);
  }

  shift(): void {
    this.#first = this.#first?.next;
    if (!this.#first) this.#last = undefined;
  }
}

/** Gives a function that runs each task when those before it have settled. */
export function oneAtATime(): <Result>(task: () => Promise<Result>) => Promise<Result> {
  let last: Promise<unknown> = Promise.resolve();
  return (task) => (last = last.then(task, task)) as ReturnType<typeof task>;
}
