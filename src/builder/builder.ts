import type { Gateway } from '../gateway/gateway.js';
import type { Output } from '../protocol/operations/index.js';
import type { Actor, Port, Surroundings } from '../runtime/actor.js';
import { type Cancel, type Clock, every } from '../runtime/clock.js';
import type { Counters } from '../runtime/counters.js';
import type { Generation } from '../runtime/generation.js';
import { ignore, logFault } from '../runtime/log.js';
import { stopwatchMs } from '../runtime/stages.js';
import type { Channel, PageRequest } from '../runtime/streams.js';
import { BlackboardProducer } from './blackboard-producer.js';
import { Parcel } from './parcel.js';
import { errorSegment, type ProjectCut, type Segment } from './producer.js';
import { SourceReader } from './source-reader.js';
import { type Station, Stations } from './stations.js';

/** How long a source may be away, as for a restart, before those who wait for a page are told. */
const PATIENCE = { retries: 40, pauseMs: 250 };

/** What has been asked of the next pass. */
class Agenda {
  readonly stations = new Set<Station>();
  readonly refresh = new Set<string>();
  readonly readers: (() => void)[] = [];

  get isEmpty(): boolean {
    return this.stations.size + this.refresh.size + this.readers.length === 0;
  }
}

/**
 * Sleeps on the generation, reads the sources once for all that has happened, and hands the
 * gateway encoded frames. It starts no pass until the gateway has written the last one, so the
 * busier the sockets are, the more changes share a frame.
 */
export class Builder implements Actor {
  readonly #clock: Clock;
  readonly #counters: Counters;
  readonly #generation: Generation;
  readonly #gateway: Port<Gateway>;
  readonly #sources: SourceReader;
  readonly #stations: Stations;
  readonly #cancelRefresh: Cancel;
  readonly #retries = new WeakMap<PageRequest, number>();
  #agenda = new Agenda();
  #working: Promise<void> | undefined;
  #isStopped = false;

  constructor(surroundings: Surroundings) {
    const { clock, counters, generation, neighbour, settings } = surroundings;
    this.#clock = clock;
    this.#counters = counters;
    this.#generation = generation;
    this.#gateway = neighbour('gateway');
    this.#sources = new SourceReader(surroundings);
    this.#stations = new Stations(surroundings, {
      wake: (station) => this.#visit(station),
      answerLater: (station, requests, page) => void this.#answerLater(station, requests, page),
    });
    this.#cancelRefresh = every(clock, settings.refreshMs, () => this.#refreshFollowed());
  }

  async start(): Promise<void> {
    await this.#work();
    void this.#watchGeneration();
  }

  /** Each page comes in a later delivery. From now on the channels are sent their batches. */
  follow(requests: PageRequest[]): void {
    for (const request of requests) {
      const { channel } = request;
      const station = this.#stations.open(channel.topic);
      station.channels.set(channel.key, channel);
      station.requests.push(request);
      this.#agenda.stations.add(station);
      if (channel.topic.follow === 'blackboard') this.#agenda.refresh.add(station.project);
    }
    void this.#work();
  }

  /** The channel has lost its last subscriber. */
  unfollow({ key, topic }: Channel): void {
    const station = this.#stations.find(topic);
    if (!station?.channels.delete(key)) return;
    station.requests = station.requests.filter((request) => request.channel.key !== key);
    this.#stations.closeIfUnused(station);
  }

  async blackboard(project: string): Promise<Output<'blackboard/get'>> {
    const station = this.#stations.open({
      follow: 'blackboard',
      project,
      state: 'none',
      signals: false,
    });
    station.readers += 1;
    this.#agenda.stations.add(station);
    this.#agenda.refresh.add(project);
    try {
      await this.settle();
      return (station.producer as BlackboardProducer).read();
    } finally {
      station.readers -= 1;
      this.#stations.closeIfUnused(station);
    }
  }

  /** Resolves once every write that has been answered is in the projection and the monitor. */
  settle(): Promise<void> {
    return new Promise((resolve) => {
      this.#agenda.readers.push(resolve);
      void this.#work();
    });
  }

  ping(): void {}

  stop(): void {
    this.#isStopped = true;
    this.#cancelRefresh();
    for (const { producer } of this.#stations.all) producer.stop?.();
  }

  async #watchGeneration(): Promise<void> {
    while (!this.#isStopped) {
      const seen = this.#generation.count();
      await (this.#sources.isBehind ? this.#work() : this.#generation.movedFrom(seen));
    }
  }

  #work(): Promise<void> {
    return (this.#working ??= this.#passWhileNeeded());
  }

  async #passWhileNeeded(): Promise<void> {
    do await this.#pass();
    while (!this.#isStopped && (this.#sources.isBehind || !this.#agenda.isEmpty));
    this.#working = undefined;
  }

  async #pass(): Promise<void> {
    const startMs = stopwatchMs();
    const agenda = this.#agenda;
    this.#agenda = new Agenda();
    const requests = new Map([...agenda.stations].map((at) => [at, at.requests.splice(0)]));
    const unopened = [...agenda.stations].filter(isUnopened).map(({ project }) => project);
    const cut = await this.#sources.read({ whole: unopened, refresh: [...agenda.refresh] });

    const touched =
      cut.touched === 'all'
        ? this.#stations.all
        : [...cut.touched].flatMap((project) => [...this.#stations.ofProject(project)]);
    // A blackboard that was asked for during the read has not been read whole, so it must wait.
    const stations = new Set([...agenda.stations, ...[...touched].filter((at) => !isUnopened(at))]);
    const parcel = new Parcel();
    await Promise.all(
      Array.from(stations, async (station) => {
        await this.#addBatches(parcel, station, cut.of(station.project));
        const asked = requests.get(station) ?? [];
        if (asked.length > 0)
          await this.#addPages(parcel, station, asked, station.producer.pages(asked));
      }),
    );

    for (const resolve of agenda.readers) resolve();
    if (!parcel.isEmpty) this.#counters.time('build', startMs);
    await this.#send(parcel);
  }

  async #addBatches(parcel: Parcel, station: Station, cut: ProjectCut): Promise<void> {
    const { producer, channels } = station;
    if (!(await producer.advance(cut))) return;
    for (const channel of channels.values()) {
      const segment = producer.batch(channel.topic);
      if (segment) parcel.addBatch(channel, segment);
    }
  }

  async #addPages(
    parcel: Parcel,
    station: Station,
    requests: PageRequest[],
    pages: Promise<(Segment | undefined)[]>,
  ): Promise<void> {
    try {
      for (const [index, page] of (await pages).entries()) {
        if (page) parcel.addPage(requests[index] as PageRequest, page);
      }
    } catch (error) {
      for (const request of requests) this.#retryOrEnd(parcel, station, request, error);
    }
  }

  async #answerLater(
    station: Station,
    requests: PageRequest[],
    page: Promise<Segment>,
  ): Promise<void> {
    const parcel = new Parcel();
    await this.#addPages(
      parcel,
      station,
      requests,
      page.then((one) => requests.map(() => one)),
    );
    await this.#send(parcel);
  }

  /** The answer is the gateway's credit: it comes when the sockets have been written. */
  async #send(parcel: Parcel): Promise<void> {
    if (!parcel.isEmpty) await this.#gateway.deliver(parcel.seal()).catch(ignore);
  }

  #retryOrEnd(parcel: Parcel, station: Station, request: PageRequest, error: unknown): void {
    const retries = this.#retries.get(request) ?? 0;
    if (retries >= PATIENCE.retries) {
      logFault('a stream could not be served', error);
      parcel.addPage(request, errorSegment(error));
      return;
    }
    this.#retries.set(request, retries + 1);
    this.#clock.after(PATIENCE.pauseMs, () => {
      if (!this.#isStopped && station.channels.has(request.channel.key)) this.follow([request]);
    });
  }

  #visit(station: Station): void {
    this.#agenda.stations.add(station);
    void this.#work();
  }

  #refreshFollowed(): void {
    for (const { project, producer, channels } of this.#stations.all) {
      if (producer instanceof BlackboardProducer && channels.size > 0) {
        this.#agenda.refresh.add(project);
      }
    }
    if (!this.#agenda.isEmpty) void this.#work();
  }
}

function isUnopened({ producer }: Station): boolean {
  return producer instanceof BlackboardProducer && !producer.isOpen;
}
