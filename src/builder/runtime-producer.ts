import type { Gateway } from '../gateway/gateway.js';
import type { Message } from '../protocol/messages.js';
import { SAMPLE_MS } from '../protocol/runtime.js';
import type { Cancel } from '../runtime/clock.js';
import { randomWord } from '../runtime/random.js';
import type { ServerTopic } from '../runtime/streams.js';
import {
  type Producer,
  readyMessage,
  type Request,
  type Segment,
  type Workshop,
} from './producer.js';
import { RuntimeSampler } from './runtime-sampler.js';

/** The server's own figures, once a second. It exists only while somebody follows them. */
export class RuntimeProducer implements Producer<ServerTopic> {
  readonly #workshop: Workshop;
  readonly #sampler: RuntimeSampler;
  readonly #epoch: string;
  #cancelTimer: Cancel;
  #isStopped = false;
  #due: Message[] = [];
  #messages: Message[] = [];

  constructor(workshop: Workshop) {
    this.#workshop = workshop;
    this.#sampler = new RuntimeSampler(workshop);
    this.#epoch = randomWord(workshop.random, 10);
    this.#cancelTimer = this.#sampleLater();
  }

  advance(): boolean {
    this.#messages = this.#due.splice(0);
    return this.#messages.length > 0;
  }

  batch(): Segment {
    return { messages: this.#messages };
  }

  /** There is no past to catch up on: a subscriber hears the samples from now on. */
  async pages(requests: Request<ServerTopic>[]): Promise<Segment[]> {
    const epoch = this.#epoch;
    const openings: Record<Request<ServerTopic>['reason'], Message[]> = {
      connect: [readyMessage(this.#workshop, epoch)],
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
    return this.#workshop.clock.after(SAMPLE_MS, () => void this.#sample());
  }

  /** The next is timed from the end of this one, so a gateway that is slow gets no pile of calls. */
  async #sample(): Promise<void> {
    const own = this.#sampler.sample();
    const gateway = this.#workshop.neighbour<Gateway>('gateway');
    const audience = await gateway.audience().catch(() => undefined);
    if (this.#isStopped) return;
    this.#cancelTimer = this.#sampleLater();
    if (!audience) return;
    this.#due.push({ event: 'runtime.sample', data: { ...own, ...audience } });
    this.#workshop.wake();
  }
}
