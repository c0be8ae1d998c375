import { parse, standIn } from '../common/json-text.js';
import { JOURNAL } from '../contracts/actors.js';
import type { ProjectCut } from '../contracts/changes.js';
import type { ResumePoint } from '../contracts/streams.js';
import { LIMITS } from '../protocol/limits.js';
import type { Message } from '../protocol/messages.js';
import { randomWord } from '../protocol/names.js';
import type { Output } from '../protocol/operations/index.js';
import type { TopicOf } from '../protocol/streams.js';
import {
  type Chunk,
  type Producer,
  type ProducerContext,
  readyMessage,
  type Request,
} from './producer.js';
import { TicketPacer, TicketRecords, type TicketState } from './ticket-records.js';

/** How far a bootstrap has come. The subscriber carries it. */
interface Bootstrap {
  producerId: string;
  seq: number;
  after?: string;
}

/**
 * A subscriber turns live before its bootstrap. The pages are read after that, apart from any pass, so
 * nothing falls between the two, and where they overlap the higher `tsMs` wins. Those who start in
 * one pass share a bootstrap.
 */
export class TicketProducer implements Producer<TopicOf<'tickets'>> {
  isOpen = false;
  readonly #context: ProducerContext;
  readonly #project: string;
  readonly #announcer: TicketRecords;
  readonly #pacer: TicketPacer;
  readonly #due = new Map<string, TicketState>();
  #messages: Message[] = [];
  #epoch: string | undefined;

  constructor(context: ProducerContext, { project }: TopicOf<'tickets'>) {
    this.#project = project;
    context.ref(JOURNAL).watch(project, 'tickets');
    this.#context = context;
    this.#announcer = new TicketRecords(`live-${randomWord(context.random, 10)}`);
    this.#pacer = new TicketPacer(context.clock, ({ id, tsMs, json }) => {
      this.#due.set(id, { id, tsMs, ticket: json === undefined ? undefined : standIn(json) });
      context.wake();
    });
  }

  open(): void {
    this.isOpen = true;
  }

  take({ changes }: ProjectCut): void {
    // Its ticket may have been removed while nobody watched. If not, the bootstrap has it.
    if (!this.isOpen) return;
    for (const change of changes.flatMap(({ tickets }) => tickets)) this.#pacer.hold(change);
  }

  advance(): boolean {
    this.#messages = messagesOf(this.#announcer, this.#due.values());
    this.#due.clear();
    return this.#messages.length > 0;
  }

  batch(): Chunk {
    return { messages: this.#messages };
  }

  async pages(requests: Request<TopicOf<'tickets'>>[]): Promise<(Chunk | undefined)[]> {
    const { ref, random, bootstrapPages, answerLater } = this.#context;
    const producerId = `bootstrap-${randomWord(random, 10)}`;
    const start = JSON.stringify({ producerId, seq: 0 } satisfies Bootstrap);
    if (requests.some(({ reason }) => reason !== 'more'))
      this.#epoch ??= await ref(JOURNAL).epoch();
    return requests.map((request) => {
      const { reason, position = '' } = request;
      if (reason !== 'more') {
        return { messages: this.#opening(reason), position: start, live: true, more: 'now' };
      }
      const page = (): Promise<Chunk> => bootstrapPages.read(position, () => this.#page(position));
      bootstrapPages.enqueue(this.#project, () => answerLater([request], page()));
      return undefined;
    });
  }

  stop(): void {
    this.#pacer.stop();
    this.#context.ref(JOURNAL).unwatch(this.#project, 'tickets');
  }

  async #page(position: string): Promise<Chunk> {
    const { producerId, seq, after } = JSON.parse(position) as Bootstrap;
    const input = JSON.stringify({ project: this.#project, limit: LIMITS.ticketsPerPage, after });
    const listed = await this.#context.ref(JOURNAL).perform('tickets/list', input, {});
    const { tickets, next } = parse<Output<'tickets/list'>>(listed as string);
    const bootstrap = new TicketRecords(producerId, seq);
    const states = tickets.map((ticket) => ({ id: ticket.id, tsMs: ticket.updatedAtMs, ticket }));
    const messages = messagesOf(bootstrap, states);
    if (!next)
      messages.push({ event: 'tickets.synced', data: { producerId, count: bootstrap.seq } });
    const rest: Bootstrap = { producerId, seq: bootstrap.seq, after: next };
    return {
      messages,
      position: JSON.stringify(rest),
      more: next === undefined ? undefined : 'when-read',
    };
  }

  #opening(reason: ResumePoint['reason']): Message[] {
    const epoch = this.#epoch ?? '';
    if (reason === 'lagged') return [];
    if (reason === 'connect') return [readyMessage(this.#context, epoch)];
    return [{ event: 'stream.resync', data: { reason: 'an actor was restarted', epoch } }];
  }
}

function messagesOf(producer: TicketRecords, states: Iterable<TicketState>): Message[] {
  return producer.records(states).map((data) => ({ event: 'tickets.record', data }));
}
