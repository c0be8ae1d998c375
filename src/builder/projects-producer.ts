import type { Board } from '../board/board.js';
import type { Message } from '../protocol/messages.js';
import { unique } from '../runtime/collections.js';
import type { ServerTopic } from '../runtime/streams.js';
import {
  type Producer,
  type ProjectCut,
  readyMessage,
  type Request,
  type Segment,
  type Workshop,
} from './producer.js';

/** Names every project, and then each new one, so that nobody has to poll the list. */
export class ProjectsProducer implements Producer<ServerTopic> {
  readonly #workshop: Workshop;
  /** The projects that every live subscriber has heard of. */
  #told = new Set<string>();
  #fresh: string[] = [];

  constructor(workshop: Workshop) {
    this.#workshop = workshop;
  }

  advance({ written }: ProjectCut): boolean {
    this.#fresh = written.filter((project) => !this.#told.has(project));
    for (const project of this.#fresh) this.#told.add(project);
    return this.#fresh.length > 0;
  }

  batch(): Segment {
    return { messages: [seen(this.#fresh)] };
  }

  async pages(requests: Request<ServerTopic>[]): Promise<Segment[]> {
    const { journal, neighbour } = this.#workshop;
    const [epoch, ...lists] = await Promise.all([
      journal.epoch(),
      journal.projects(),
      neighbour<Board>('board').projects(),
    ]);
    const projects = unique(lists.flat()).sort();
    this.#told = new Set(projects.filter((project) => this.#told.has(project)));
    const [ready, all] = [readyMessage(this.#workshop, epoch), seen(projects)];
    return requests.map(({ reason }) => ({
      messages: reason === 'connect' ? [ready, all] : [all],
      live: true,
    }));
  }
}

function seen(projects: string[]): Message {
  return { event: 'projects.seen', data: { projects } };
}
