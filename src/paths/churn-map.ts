/**
 * A map for keys that come and go. V8's Map leaves a dead link in a key's bucket at every delete,
 * until its next rehash, so taking and releasing one path over and over gets slower with the map's
 * size. This one keeps a deleted key's slot for reuse, and sweeps when half the slots are vacant.
 */
export class ChurnMap<Key, Value extends object> {
  readonly #slots = new Map<Key, Value | undefined>();
  #size = 0;

  get size(): number {
    return this.#size;
  }

  get(key: Key): Value | undefined {
    return this.#slots.get(key);
  }

  set(key: Key, value: Value): void {
    if (!this.#slots.get(key)) this.#size++;
    this.#slots.set(key, value);
  }

  delete(key: Key): void {
    if (!this.#slots.get(key)) return;
    this.#slots.set(key, undefined);
    this.#size--;
    if (this.#slots.size <= 2 * this.#size) return;
    for (const [each, value] of this.#slots) {
      if (!value) this.#slots.delete(each);
    }
  }

  values(): Value[] {
    const values: Value[] = [];
    for (const value of this.#slots.values()) if (value) values.push(value);
    return values;
  }
}
