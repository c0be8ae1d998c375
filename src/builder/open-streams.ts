import { getOrCreate, MultiMap } from '../common/collections.js';
import type { Channel, PageRequest } from '../contracts/streams.js';
import { WHOLE_SERVER } from '../protocol/names.js';
import type { Topic, TopicOf } from '../protocol/streams.js';
import { BlackboardProducer } from './blackboard-producer.js';
import { FeedProducer } from './feed-producer.js';
import type { Producer, ProducerContext } from './producer.js';
import { ProjectsProducer } from './projects-producer.js';
import { RuntimeProducer } from './runtime-producer.js';
import { TicketProducer } from './ticket-producer.js';

const PRODUCERS: {
  [Name in Topic['follow']]: new (context: ProducerContext, topic: TopicOf<Name>) => Producer;
} = {
  blackboard: BlackboardProducer,
  tickets: TicketProducer,
  events: FeedProducer,
  projects: ProjectsProducer,
  runtime: RuntimeProducer,
};

/** A producer, and everybody who is waiting for what it makes. */
export interface OpenStream {
  readonly key: string;
  readonly project: string;
  readonly producer: Producer;
  readonly channels: Map<string, Channel>;
  /** Those that the next pass answers. */
  requests: PageRequest[];
  /** Calls in progress that read the producer. */
  readers: number;
}

/** The producers that are in use, found by topic or by project. */
export class OpenStreams {
  readonly #contextFor: (stream: () => OpenStream) => ProducerContext;
  readonly #byKey = new Map<string, OpenStream>();
  readonly #byProject = new MultiMap<string, OpenStream>();

  constructor(contextFor: (stream: () => OpenStream) => ProducerContext) {
    this.#contextFor = contextFor;
  }

  get all(): Iterable<OpenStream> {
    return this.#byKey.values();
  }

  /** With the streams of the whole server. */
  concernedBy(project: string): OpenStream[] {
    return [...this.#byProject.get(project), ...this.#byProject.get(WHOLE_SERVER)];
  }

  find(topic: Topic): OpenStream | undefined {
    return this.#byKey.get(keyOf(topic));
  }

  open(topic: Topic): OpenStream {
    const key = keyOf(topic);
    return getOrCreate(this.#byKey, key, () => {
      const { follow, project } = topic;
      const context = this.#contextFor(() => stream);
      // The table pairs each producer with its own topic, which the types can't carry this far.
      const producer = new PRODUCERS[follow](context, topic as never);
      const stream: OpenStream = {
        key,
        project,
        producer,
        channels: new Map(),
        requests: [],
        readers: 0,
      };
      this.#byProject.add(project, stream);
      return stream;
    });
  }

  /** Returns whether it did. */
  closeIfUnused(stream: OpenStream): boolean {
    if (isInUse(stream) || stream.producer.isWorthKeeping) return false;
    this.close(stream);
    return true;
  }

  close(stream: OpenStream): void {
    const { key, project, producer } = stream;
    producer.stop?.();
    this.#byKey.delete(key);
    this.#byProject.delete(project, stream);
  }
}

export function isInUse({ channels, readers }: OpenStream): boolean {
  return channels.size > 0 || readers > 0;
}

function keyOf(topic: Topic): string {
  return [topic.follow, topic.project, 'log' in topic ? topic.log : ''].join('\n');
}
