import { Scheduler } from '../common/scheduler.js';
import { type BUILDER, type Context, MONITOR } from '../contracts/actors.js';
import type { Cut } from '../contracts/changes.js';
import { type Caller, handle, type Handlers } from '../contracts/operations.js';
import type { Channel, PageRequest } from '../contracts/streams.js';
import type { OperationName, Output, OwnedBy } from '../protocol/operations/index.js';
import type { Sources } from '../protocol/rows.js';
import { REMOVAL } from '../protocol/signals.js';
import { type Actor, every, stopwatchMs } from '../runtime/index.js';
import { BlackboardProducer } from './blackboard-producer.js';
import type { Form, Paging } from './blackboard-state.js';
import { BootstrapPages } from './bootstrap-pages.js';
import { DeliveryBuilder, Downstream } from './downstream.js';
import { isInUse, type OpenStream, OpenStreams } from './open-streams.js';
import type { Chunk } from './producer.js';
import { Upstream } from './upstream.js';

/** So many removed projects keep their versions and cursors. At twice that, the older go. */
const REMOVED_PROJECTS = 500;

/**
 * Sleeps on the generation, takes all that has arrived, and hands the gateway encoded frames. It
 * starts no pass until the gateway has answered the last one, so the busier the sockets are, the more
 * changes share a frame.
 */
export class Builder implements Actor<typeof BUILDER> {
  readonly #context: Context;
  readonly #upstream: Upstream;
  readonly #downstream: Downstream;
  readonly #streams: OpenStreams;
  /** The streams that the next pass advances, and those that it syncs first. */
  #due = new Set<OpenStream>();
  #toSync = new Set<OpenStream>();
  /** Oldest removal first. */
  readonly #removed = new Set<string>();
  #knownHealth: Sources;
  #working: Promise<void> | undefined;
  #isStopped = false;

  readonly #handlers: Handlers<OwnedBy<'builder'>> = {
    'blackboard/get': ({ project, brief, limit, after }) =>
      this.#readBlackboard(project, brief ? 'brief' : 'full', limit ? { limit, after } : undefined),
  };

  constructor(context: Context) {
    this.#context = context;
    this.#upstream = new Upstream(context);
    this.#downstream = new Downstream(context, (stream, asked) => this.#askAgain(stream, asked));
    this.#knownHealth = this.#upstream.health;
    const scheduler = new Scheduler(context.clock);
    const bootstrapPages = new BootstrapPages<Chunk>(context.clock);
    this.#streams = new OpenStreams((stream) => ({
      ...context,
      wake: () => this.#schedule(stream()),
      answerLater: (requests, page) => this.#downstream.answerLater(stream(), requests, page),
      scheduler,
      bootstrapPages,
      askAgain: (requests) => this.#askAgain(stream(), requests),
      topics: () => Array.from(stream().channels.values(), ({ topic }) => topic),
      health: () => this.#upstream.health,
    }));
    every(context.clock, context.settings.refreshMs, () => this.#refreshFollowed());
  }

  start(): void {
    void this.#watchGeneration();
  }

  push(cut: Cut): void {
    this.#upstream.add(cut);
  }

  follow(requests: PageRequest[]): void {
    for (const request of requests) {
      const { channel } = request;
      const stream = this.#streams.open(channel.topic);
      stream.channels.set(channel.key, channel);
      stream.requests.push(request);
      this.#due.add(stream);
      const { producer } = stream;
      if (producer instanceof BlackboardProducer || producer.isOpen === false)
        this.#toSync.add(stream);
    }
    void this.#work();
  }

  unfollow({ key, topic }: Channel): void {
    const stream = this.#streams.find(topic);
    if (!stream?.channels.delete(key)) return;
    stream.requests = stream.requests.filter((request) => request.channel.key !== key);
    this.#closeIfUnused(stream);
  }

  perform(name: OperationName, input: unknown, caller: Caller): unknown {
    return handle(this.#handlers, name, input, caller);
  }

  async settle(): Promise<void> {
    await this.#sync([]);
    await this.#work();
  }

  ping(): Sources {
    return {};
  }

  neighbourDown(name: string): void {
    this.#upstream.lose(name);
    this.#takeCuts();
    void this.#work();
  }

  stop(): void {
    this.#isStopped = true;
  }

  async #watchGeneration(): Promise<void> {
    const { generation, receive } = this.#context;
    while (!this.#isStopped) {
      const seen = generation.count(MONITOR.name);
      receive();
      await (this.#upstream.needsPass ? this.#work() : generation.changed(seen, MONITOR.name));
    }
  }

  #work(): Promise<void> {
    // Not at once: a pass may ask for another, and must find that one is running.
    return (this.#working ??= Promise.resolve().then(() => this.#passWhileNeeded()));
  }

  async #passWhileNeeded(): Promise<void> {
    do await this.#pass();
    while (!this.#isStopped && (this.#upstream.needsPass || this.#due.size > 0));
    this.#working = undefined;
  }

  async #pass(): Promise<void> {
    const startMs = stopwatchMs();
    const delivery = new DeliveryBuilder('pass');
    // A request that comes during the sync may know of later writes, and waits for the next pass.
    const asked = new Map(Array.from(this.#due, (stream) => [stream, stream.requests.splice(0)]));
    const toSync = [...this.#toSync];
    this.#toSync.clear();
    if (toSync.length > 0) {
      await this.#sync(toSync).catch((error: unknown) => {
        for (const stream of toSync) {
          for (const request of asked.get(stream)?.splice(0) ?? []) {
            this.#downstream.retryOrEnd(delivery, stream, request, error);
          }
        }
      });
    }
    this.#takeCuts();
    delivery.writtenAtMs = this.#upstream.giveCredit(startMs);

    const due = [...this.#due];
    this.#due = new Set(due.filter((it) => it.requests.length > 0 || this.#toSync.has(it)));
    await Promise.all(due.map((stream) => this.#build(delivery, stream, asked.get(stream) ?? [])));
    if (!delivery.isEmpty) this.#context.counters.time('build', startMs);
    await this.#downstream.send(delivery);
  }

  async #build(delivery: DeliveryBuilder, stream: OpenStream, asked: PageRequest[]): Promise<void> {
    const { producer, channels } = stream;
    for (const channel of producer.advance() ? channels.values() : []) {
      const chunk = producer.batch(channel.topic);
      if (chunk) delivery.addBatch(channel, chunk);
    }
    if (asked.length > 0)
      await this.#downstream.addPages(delivery, stream, asked, producer.pages(asked));
  }

  #takeCuts(): void {
    for (const { projects } of this.#upstream.take()) {
      for (const [project, cut] of projects) {
        for (const stream of this.#streams.concernedBy(project)) {
          stream.producer.take?.(cut, project);
          this.#due.add(stream);
        }
        if (cut.newestKind !== undefined) this.#removed.delete(project);
        if (cut.newestKind === REMOVAL.kind) this.#removed.add(project);
      }
    }
    if (this.#removed.size >= 2 * REMOVED_PROJECTS) this.#forgetRemoved();
    if (this.#knownHealth === this.#upstream.health) return;
    this.#knownHealth = this.#upstream.health;
    for (const stream of this.#streams.all) this.#due.add(stream);
  }

  /** Brings the producers up to every answered write, and opens these streams. */
  async #sync(streams: OpenStream[]): Promise<void> {
    const isOpening = streams.some(({ producer }) => !producer.isOpen);
    await this.#upstream.sync(
      streams.map(({ project }) => project),
      isOpening,
    );
    this.#takeCuts();
    for (const { producer } of streams) producer.open?.();
  }

  /** It needs no pass, and so doesn't wait for the gateway's writes. */
  async #readBlackboard(
    project: string,
    form: Form,
    paging?: Paging,
  ): Promise<Output<'blackboard/get'>> {
    const stream = this.#streams.open({
      follow: 'blackboard',
      project,
      state: 'none',
      form,
      signals: false,
    });
    stream.readers += 1;
    try {
      await this.#sync([stream]);
      return await (stream.producer as BlackboardProducer).read(form, paging);
    } finally {
      stream.readers -= 1;
      this.#closeIfUnused(stream);
      void this.#work();
    }
  }

  #askAgain(stream: OpenStream, requests: PageRequest[]): void {
    this.follow(requests.filter(({ channel }) => stream.channels.has(channel.key)));
  }

  #schedule(stream: OpenStream): void {
    this.#due.add(stream);
    void this.#work();
  }

  #closeIfUnused(stream: OpenStream): void {
    if (!this.#streams.closeIfUnused(stream)) return;
    this.#due.delete(stream);
    this.#toSync.delete(stream);
  }

  /** A version may start again only under a new epoch, so the monitor forgets the same projects. */
  #forgetRemoved(): void {
    const streams = [...this.#streams.all];
    const followed = new Set(streams.filter(isInUse).map(({ project }) => project));
    const unfollowed = [...this.#removed].filter((project) => !followed.has(project));
    if (unfollowed.length < 2 * REMOVED_PROJECTS) return;
    const gone = new Set(unfollowed.slice(0, -REMOVED_PROJECTS));
    for (const project of gone) this.#removed.delete(project);
    for (const stream of streams) {
      stream.producer.forget?.(gone);
      if (!gone.has(stream.project)) continue;
      this.#streams.close(stream);
      this.#due.delete(stream);
      this.#toSync.delete(stream);
    }
    this.#context.ref(MONITOR).forget([...gone], [...followed]);
  }

  #refreshFollowed(): void {
    for (const stream of this.#streams.all) {
      if (!(stream.producer instanceof BlackboardProducer) || stream.channels.size === 0) continue;
      this.#toSync.add(stream);
      this.#due.add(stream);
    }
    if (this.#due.size > 0) void this.#work();
  }
}
