// A server's peers may not fit one NATS message, so a packet travels as numbered parts.
const PART_BYTES = 512 * 1024;

export interface Part {
  index: number;
  count: number;
  data: Uint8Array;
}

export function partsOf(packet: unknown): Part[] {
  const bytes = Buffer.from(JSON.stringify(packet));
  const count = Math.ceil(bytes.length / PART_BYTES);
  return Array.from({ length: count }, (_, index) => ({
    index,
    count,
    data: bytes.subarray(index * PART_BYTES, (index + 1) * PART_BYTES),
  }));
}

/** Puts packets together again. One that lacks a part is dropped. */
export class Assembler {
  readonly #begun = new Map<string, Uint8Array[]>();

  /** Returns the packet's bytes with its last part. */
  add(sender: string, { index, count, data }: Part): Uint8Array | undefined {
    const parts = index === 0 ? [] : this.#begun.get(sender);
    this.#begun.delete(sender);
    if (parts?.length !== index) return undefined;
    parts.push(data);
    if (parts.length === count) return Buffer.concat(parts);
    this.#begun.set(sender, parts);
    return undefined;
  }
}
