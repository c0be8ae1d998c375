import type { Surroundings } from '../runtime/actor.js';
import { getOrCreate, MultiMap } from '../runtime/collections.js';
import type { Channel, PageRequest, Topic } from '../runtime/streams.js';
import { BlackboardProducer } from './blackboard-producer.js';
import { FeedProducer } from './feed-producer.js';
import type { Producer, Segment, Workshop } from './producer.js';
import { ProjectsProducer } from './projects-producer.js';
import { RuntimeProducer } from './runtime-producer.js';
import { TicketProducer } from './ticket-producer.js';

/** A producer, and everybody who is waiting for what it makes. */
export interface Station {
  readonly key: string;
  readonly project: string;
  readonly producer: Producer;
  readonly channels: Map<string, Channel>;
  /** Those that the next pass answers. */
  requests: PageRequest[];
  /** Calls in progress that read the producer. */
  readers: number;
}

function createProducer(topic: Topic, workshop: Workshop): Producer {
  switch (topic.follow) {
    case 'blackboard':
      return new BlackboardProducer(workshop);
    case 'tickets':
      return new TicketProducer(workshop);
    case 'events':
      return new FeedProducer(workshop, topic.log);
    case 'projects':
      return new ProjectsProducer(workshop);
    case 'runtime':
      return new RuntimeProducer(workshop);
  }
}

export interface StationHooks {
  wake(station: Station): void;
  answerLater(station: Station, requests: PageRequest[], page: Promise<Segment>): void;
}

/** The producers that are in use, found by topic or by project. */
export class Stations {
  readonly #surroundings: Surroundings;
  readonly #hooks: StationHooks;
  readonly #byKey = new Map<string, Station>();
  readonly #byProject = new MultiMap<string, Station>();

  constructor(surroundings: Surroundings, hooks: StationHooks) {
    this.#surroundings = surroundings;
    this.#hooks = hooks;
  }

  get all(): Iterable<Station> {
    return this.#byKey.values();
  }

  ofProject(project: string): Iterable<Station> {
    return this.#byProject.get(project);
  }

  find(topic: Topic): Station | undefined {
    return this.#byKey.get(keyOf(topic));
  }

  open(topic: Topic): Station {
    const key = keyOf(topic);
    return getOrCreate(this.#byKey, key, () => {
      const { project } = topic;
      const producer = createProducer(topic, {
        ...this.#surroundings,
        project,
        journal: this.#surroundings.neighbour('journal'),
        monitor: this.#surroundings.neighbour('monitor'),
        wake: () => this.#hooks.wake(station),
        answerLater: (requests, page) => this.#hooks.answerLater(station, requests, page),
      });
      const station: Station = {
        key,
        project,
        producer,
        channels: new Map(),
        requests: [],
        readers: 0,
      };
      this.#byProject.add(project, station);
      return station;
    });
  }

  closeIfUnused(station: Station): void {
    const { key, project, producer, channels, readers } = station;
    if (channels.size > 0 || readers > 0 || producer.isWorthKeeping) return;
    producer.stop?.();
    this.#byKey.delete(key);
    this.#byProject.delete(project, station);
  }
}

function keyOf(topic: Topic): string {
  return [topic.follow, topic.project, 'log' in topic ? topic.log : ''].join('\n');
}
