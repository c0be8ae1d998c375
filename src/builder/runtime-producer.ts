import { ACTOR_NAMES, type ActorName, type Context, GATEWAY } from '../contracts/actors.js';
import type { Message } from '../protocol/messages.js';
import { randomWord } from '../protocol/names.js';
import {
  type ActorLoad,
  type ConnectionCounts,
  type RuntimeSample,
  SAMPLE_MS,
} from '../protocol/runtime.js';
import type { TopicOf } from '../protocol/streams.js';
import type { Cancel } from '../runtime/index.js';
import {
  type Chunk,
  type Producer,
  type ProducerContext,
  readyMessage,
  type Request,
} from './producer.js';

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

type Figures = Pick<Context, 'clock' | 'counters' | 'generation' | 'stats'>;

interface Totals {
  tsMs: number;
  generations: number;
  passes: number;
  writingMicroseconds: number;
}

/** Turns the running totals in shared memory into rates and means. It calls nobody. */
export class RuntimeSampler {
  readonly #figures: Figures;
  readonly #lastBeats = new Map<ActorName, { beats: number; seenAtMs: number }>();
  #last: Totals;

  constructor(figures: Figures) {
    this.#figures = figures;
    this.#last = this.#totals();
  }

  sample(): Omit<RuntimeSample, keyof ConnectionCounts> {
    const before = this.#last;
    const now = (this.#last = this.#totals());
    const seconds = (now.tsMs - before.tsMs) / 1_000;
    const passes = now.passes - before.passes;
    const actors = ACTOR_NAMES.map((name) => [name, this.#loadOf(name, now.tsMs)]);
    return {
      tsMs: now.tsMs,
      generationsPerSecond: ratio(now.generations - before.generations, seconds),
      passesPerSecond: ratio(passes, seconds),
      fanOutMs: ratio((now.writingMicroseconds - before.writingMicroseconds) / 1_000, passes),
      actors: Object.fromEntries(actors) as RuntimeSample['actors'],
    };
  }

  #totals(): Totals {
    const { clock, counters, generation } = this.#figures;
    return {
      tsMs: clock.now(),
      generations: generation.count(),
      passes: counters.get('writes.runs'),
      writingMicroseconds: counters.get('writes.microseconds'),
    };
  }

  #loadOf(name: ActorName, nowMs: number): ActorLoad {
    const { beats, mailboxDepth, loopDelayMs } = this.#figures.stats(name);
    let last = this.#lastBeats.get(name);
    // An actor that has no thread of its own never beats.
    if (last?.beats !== beats || beats === 0) last = { beats, seenAtMs: nowMs };
    this.#lastBeats.set(name, last);
    // A thread that is stuck can't report its delay, which is at least as long as its silence.
    return { mailboxDepth, loopDelayMs: Math.max(loopDelayMs, nowMs - last.seenAtMs) };
  }
}

/** To three decimals, and zero where there was nothing to divide by. */
function ratio(amount: number, per: number): number {
  return per > 0 ? Math.round((1_000 * amount) / per) / 1_000 : 0;
}
