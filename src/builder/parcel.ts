import { transfer } from 'comlink';
import type { Message } from '../protocol/messages.js';
import { getOrCreate } from '../runtime/collections.js';
import { encode, type Form, gather } from '../runtime/frames.js';
import type { Channel, Delivery, PageRequest, Stretch } from '../runtime/streams.js';
import type { Segment } from './producer.js';

/** Lasts as long as the message does, so an unchanged snapshot is not encoded again next pass. */
const encoded = new WeakMap<Message, Partial<Record<Form, Uint8Array>>>();

/** Collects one pass's output, with each message encoded once for each form. */
export class Parcel {
  readonly #delivery: Delivery = { batches: [], pages: [] };

  get isEmpty(): boolean {
    return this.#delivery.batches.length + this.#delivery.pages.length === 0;
  }

  addBatch({ key, form }: Channel, segment: Segment): void {
    this.#delivery.batches.push({ channel: key, ...stretchOf(segment, form) });
  }

  addPage({ id, channel }: PageRequest, segment: Segment): void {
    this.#delivery.pages.push({ request: id, ...stretchOf(segment, channel.form) });
  }

  /** Moves the frames into one buffer, marked to be transferred and not copied. */
  seal(): Delivery {
    const stretches = [...this.#delivery.batches, ...this.#delivery.pages];
    const distinct = [...new Set(stretches.flatMap(({ frames }) => frames))];
    const { buffer, views } = gather(distinct);
    const viewOf = new Map(distinct.map((frame, index) => [frame, views[index] as Uint8Array]));
    for (const stretch of stretches) {
      stretch.frames = stretch.frames.map((frame) => viewOf.get(frame) as Uint8Array);
    }
    return transfer(this.#delivery, [buffer]);
  }
}

function stretchOf({ messages, frames: ready = [], ...outcome }: Segment, form: Form): Stretch {
  const frames = messages.map((message) => {
    const forms = getOrCreate(encoded, message, (): Partial<Record<Form, Uint8Array>> => ({}));
    return (forms[form] ??= encode(message, form));
  });
  return { ...outcome, frames: [...frames, ...ready] };
}
