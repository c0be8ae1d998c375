import { unique } from '../common/collections.js';
import { BOARD, JOURNAL } from '../contracts/actors.js';
import type { ProjectCut } from '../contracts/changes.js';
import type { Message } from '../protocol/messages.js';
import type { TopicOf } from '../protocol/streams.js';
import {
  type Chunk,
  type Producer,
  type ProducerContext,
  readyMessage,
  type Request,
} from './producer.js';

/** Names every project, and then each new one, so that nobody has to poll the list. */
export class ProjectsProducer implements Producer<TopicOf<'projects'>> {
  readonly #context: ProducerContext;
  /** The projects that every live subscriber has heard of. */
  #told = new Set<string>();
  readonly #written = new Set<string>();
  #fresh: string[] = [];

  constructor(context: ProducerContext) {
    this.#context = context;
  }

  take({ changes }: ProjectCut, project: string): void {
    if (changes.some(({ written }) => written)) this.#written.add(project);
  }

  forget(removed: ReadonlySet<string>): void {
    for (const project of removed) this.#told.delete(project);
  }

  advance(): boolean {
    this.#fresh = [...this.#written].filter((project) => !this.#told.has(project));
    this.#written.clear();
    for (const project of this.#fresh) this.#told.add(project);
    return this.#fresh.length > 0;
  }

  batch(): Chunk {
    return { messages: [seen(this.#fresh)] };
  }

  async pages(requests: Request<TopicOf<'projects'>>[]): Promise<Chunk[]> {
    const { ref } = this.#context;
    const [epoch, ...lists] = await Promise.all([
      ref(JOURNAL).epoch(),
      ref(JOURNAL).projects(),
      ref(BOARD).projects(),
    ]);
    const projects = unique(lists.flat()).sort();
    this.#told = new Set(projects.filter((project) => this.#told.has(project)));
    const [ready, all] = [readyMessage(this.#context, epoch), seen(projects)];
    return requests.map(({ reason }) => ({
      messages: reason === 'connect' ? [ready, all] : [all],
      live: true,
    }));
  }
}

function seen(projects: string[]): Message {
  return { event: 'projects.seen', data: { projects } };
}
