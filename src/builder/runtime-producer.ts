import { GATEWAY } from '../contracts/actors.js';
import type { Message } from '../protocol/messages.js';
import { randomWord } from '../protocol/names.js';
import { SAMPLE_MS } from '../protocol/runtime.js';
import type { TopicOf } from '../protocol/streams.js';
import type { Cancel } from '../runtime/index.js';
import {
  type Chunk,
  type Producer,
  type ProducerContext,
  readyMessage,
  type Request,
} from './producer.js';
import { RuntimeSampler } from './runtime-sampler.js';

/** The server's own figures, once a second. It exists only while somebody follows them. */
export class RuntimeProducer implements Producer<TopicOf<'runtime'>> {
  readonly #context: ProducerContext;
  readonly #sampler: RuntimeSampler;
  readonly #epoch: string;
  #cancelTimer: Cancel;
  #isStopped = false;
  #due: Message[] = [];
  #messages: Message[] = [];

  constructor(context: ProducerContext) {
    this.#context = context;
    this.#sampler = new RuntimeSampler(context);
    this.#epoch = randomWord(context.random, 10);
    this.#cancelTimer = this.#sampleLater();
  }

  advance(): boolean {
    this.#messages = this.#due.splice(0);
    return this.#messages.length > 0;
  }

  batch(): Chunk {
    return { messages: this.#messages };
  }

  /** There is no past to catch up on: a subscriber hears the samples from now on. */
  async pages(requests: Request<TopicOf<'runtime'>>[]): Promise<Chunk[]> {
    const epoch = this.#epoch;
    const openings: Record<Request<TopicOf<'runtime'>>['reason'], Message[]> = {
      connect: [readyMessage(this.#context, epoch)],
      restart: [{ event: 'stream.resync', data: { reason: 'an actor was restarted', epoch } }],
      lagged: [],
      more: [],
    };
    return requests.map(({ reason }) => ({ messages: openings[reason], live: true }));
  }

  stop(): void {
    this.#isStopped = true;
    this.#cancelTimer();
  }

  #sampleLater(): Cancel {
    return this.#context.clock.after(SAMPLE_MS, () => void this.#sample());
  }

  /** The next is timed from the end of this one, so a gateway that is slow gets no pile of calls. */
  async #sample(): Promise<void> {
    const own = this.#sampler.sample();
    const gateway = this.#context.ref(GATEWAY);
    const connectionCounts = await gateway.connectionCounts().catch(() => undefined);
    if (this.#isStopped) return;
    this.#cancelTimer = this.#sampleLater();
    if (!connectionCounts) return;
    this.#due.push({ event: 'runtime.sample', data: { ...own, ...connectionCounts } });
    this.#context.wake();
  }
}
