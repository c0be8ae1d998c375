import { getOrCreate, unique } from '../common/collections.js';
import { encode, type Encoding, gather } from '../contracts/frames.js';
import type { Channel, Delivery, EncodedChunk, PageRequest } from '../contracts/streams.js';
import type { Message } from '../protocol/messages.js';
import { transfer } from '../runtime/index.js';
import type { Chunk } from './producer.js';

/** Lasts as long as the message does, so an unchanged snapshot is not encoded again next pass. */
const encoded = new WeakMap<Message, Partial<Record<Encoding, Uint8Array>>>();

/** Collects one pass's output, with each message encoded once in each encoding. */
export class DeliveryBuilder {
  readonly #delivery: Delivery;
  readonly #ownBuffers = new Set<ArrayBufferLike>();

  constructor(kind: Delivery['kind']) {
    this.#delivery = { kind, batches: [], pages: [] };
  }

  get isEmpty(): boolean {
    return this.#delivery.batches.length + this.#delivery.pages.length === 0;
  }

  set writtenAtMs(atMs: number | undefined) {
    this.#delivery.writtenAtMs = atMs;
  }

  addBatch({ key, encoding }: Channel, chunk: Chunk): void {
    this.#delivery.batches.push({ channel: key, ...this.#encode(chunk, encoding) });
  }

  addPage({ id, channel }: PageRequest, chunk: Chunk): void {
    this.#delivery.pages.push({ request: id, ...this.#encode(chunk, channel.encoding) });
  }

  /** Gathers the frames into one buffer, marked to be transferred and not copied. */
  seal(): Delivery {
    const chunks = [...this.#delivery.batches, ...this.#delivery.pages];
    const loose = unique(chunks.flatMap(({ frames }) => frames)).filter(
      ({ buffer }) => !this.#ownBuffers.has(buffer),
    );
    const { buffer, views } = gather(loose);
    const viewOf = new Map(loose.map((frame, index) => [frame, views[index]]));
    for (const chunk of chunks) chunk.frames = chunk.frames.map((it) => viewOf.get(it) ?? it);
    return transfer(this.#delivery, [buffer, ...this.#ownBuffers] as ArrayBuffer[]);
  }

  #encode({ messages, frame, ...outcome }: Chunk, encoding: Encoding): EncodedChunk {
    const frames = messages.map((message) => {
      const known = getOrCreate(
        encoded,
        message,
        (): Partial<Record<Encoding, Uint8Array>> => ({}),
      );
      return (known[encoding] ??= encode(message, encoding));
    });
    if (frame) this.#ownBuffers.add(frame.buffer);
    return { ...outcome, frames: frame ? [...frames, frame] : frames };
  }
}
