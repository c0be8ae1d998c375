import { getOrCreate, unique } from '../common/collections.js';
import { ignore, logFault } from '../common/log.js';
import { type Context, GATEWAY, type GatewayRef } from '../contracts/actors.js';
import { encode, type Encoding, gather } from '../contracts/frames.js';
import type { Channel, Delivery, EncodedChunk, PageRequest } from '../contracts/streams.js';
import type { Message } from '../protocol/messages.js';
import { transfer } from '../runtime/index.js';
import type { OpenStream } from './open-streams.js';
import { type Chunk, errorChunk } from './producer.js';

/** How long a source may be away, as for a restart, before those who wait for a page are told. */
const RETRY = { times: 40, pauseMs: 250 };

type AskAgain = (stream: OpenStream, requests: PageRequest[]) => void;

/** The builder's end toward the gateway: it sends deliveries, and sees that every page is answered. */
export class Downstream {
  readonly #context: Context;
  readonly #gateway: GatewayRef;
  readonly #askAgain: AskAgain;
  readonly #retries = new WeakMap<PageRequest, number>();
  /** The delivery that gathers late pages while the one before it is written. */
  #late: { delivery: DeliveryBuilder; adding: Promise<void>[] } | undefined;
  #lateSent = Promise.resolve();

  constructor(context: Context, askAgain: AskAgain) {
    this.#context = context;
    this.#gateway = context.ref(GATEWAY);
    this.#askAgain = askAgain;
  }

  /** Resolves when the gateway has room for more. One that has died has no sockets left to miss anything. */
  async send(delivery: DeliveryBuilder): Promise<void> {
    if (!delivery.isEmpty) await this.#gateway.deliver(delivery.seal()).catch(ignore);
  }

  async addPages(
    delivery: DeliveryBuilder,
    stream: OpenStream,
    requests: PageRequest[],
    pages: Promise<(Chunk | undefined)[]>,
  ): Promise<void> {
    try {
      for (const [index, page] of (await pages).entries()) {
        if (page) delivery.addPage(requests[index] as PageRequest, page);
      }
    } catch (error) {
      for (const request of requests) this.retryOrEnd(delivery, stream, request, error);
    }
  }

  async answerLater(
    stream: OpenStream,
    requests: PageRequest[],
    page: Promise<Chunk>,
  ): Promise<void> {
    const pages = page.then((one) => requests.map(() => one));
    await pages.catch(ignore);
    // One delivery at a time: more could fill the gateway's mailbox, and a pass's would be lost.
    if (!this.#late) {
      const { delivery, adding } = (this.#late = {
        delivery: new DeliveryBuilder('late'),
        adding: [] as Promise<void>[],
      });
      this.#lateSent = this.#lateSent.then(async () => {
        this.#late = undefined;
        await Promise.all(adding);
        await this.send(delivery);
      });
    }
    this.#late.adding.push(this.addPages(this.#late.delivery, stream, requests, pages));
    await this.#lateSent;
  }

  retryOrEnd(
    delivery: DeliveryBuilder,
    stream: OpenStream,
    request: PageRequest,
    error: unknown,
  ): void {
    const retries = this.#retries.get(request) ?? 0;
    if (retries >= RETRY.times) {
      logFault('a stream could not be served', error);
      delivery.addPage(request, errorChunk(error));
      return;
    }
    this.#retries.set(request, retries + 1);
    this.#context.clock.after(RETRY.pauseMs, () => this.#askAgain(stream, [request]));
  }
}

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
