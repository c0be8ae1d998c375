import { LIMITS } from '../protocol/limits.js';
import type { Message } from '../protocol/messages.js';
import type { Output } from '../protocol/operations/index.js';
import { randomWord } from '../runtime/random.js';
import type { Standing, TicketsTopic } from '../runtime/streams.js';
import {
  type Producer,
  type ProjectCut,
  readyMessage,
  type Request,
  type Segment,
  type Workshop,
} from './producer.js';
import { TicketFeed, type TicketState } from './ticket-feed.js';
import { TicketPacer } from './ticket-pacer.js';

/** How far a bootstrap has come. The subscriber carries it, so the builder keeps nothing. */
interface Bootstrap {
  producerId: string;
  seq: number;
  after?: string;
}

/**
 * A subscriber turns live with the first page of its bootstrap. Its pages are read after that, so
 * nothing falls between the two, and where they overlap the higher `tsMs` wins.
 */
export class TicketProducer implements Producer<TicketsTopic> {
  readonly #workshop: Workshop;
  readonly #announcer: TicketFeed;
  readonly #pacer: TicketPacer;
  readonly #due = new Map<string, TicketState>();
  #messages: Message[] = [];

  constructor(workshop: Workshop) {
    this.#workshop = workshop;
    this.#announcer = new TicketFeed(`live-${randomWord(workshop.random, 10)}`);
    this.#pacer = new TicketPacer(workshop.clock, (change) => {
      this.#due.set(change.id, change);
      workshop.wake();
    });
  }

  advance({ journal }: ProjectCut): boolean {
    for (const change of journal?.tickets.values() ?? []) this.#pacer.hold(change);
    this.#messages = messagesOf(this.#announcer, this.#due.values());
    this.#due.clear();
    return this.#messages.length > 0;
  }

  batch(): Segment {
    return { messages: this.#messages };
  }

  pages(requests: Request<TicketsTopic>[]): Promise<Segment[]> {
    return Promise.all(requests.map((request) => this.#page(request)));
  }

  stop(): void {
    this.#pacer.stop();
  }

  async #page({ reason, position = '' }: Standing): Promise<Segment> {
    const { journal, project, random } = this.#workshop;
    const { producerId, seq, after }: Bootstrap =
      reason === 'more'
        ? (JSON.parse(position) as Bootstrap)
        : { producerId: `bootstrap-${randomWord(random, 10)}`, seq: 0 };
    const [opening, listed] = await Promise.all([
      this.#opening(reason),
      journal.call('tickets/list', { project, limit: LIMITS.ticketsPerPage, after }, {}),
    ]);
    const { tickets, next } = listed as Output<'tickets/list'>;
    const feed = new TicketFeed(producerId, seq);
    const states = tickets.map((ticket) => ({ id: ticket.id, tsMs: ticket.updatedAtMs, ticket }));
    const messages = [...opening, ...messagesOf(feed, states)];
    if (!next) messages.push({ event: 'tickets.synced', data: { producerId, count: feed.seq } });
    const rest: Bootstrap = { producerId, seq: feed.seq, after: next };
    return { messages, position: JSON.stringify(rest), live: true, more: next !== undefined };
  }

  async #opening(reason: Standing['reason']): Promise<Message[]> {
    if (reason === 'more' || reason === 'lagged') return [];
    const epoch = await this.#workshop.journal.epoch();
    if (reason === 'connect') return [readyMessage(this.#workshop, epoch)];
    return [{ event: 'stream.resync', data: { reason: 'an actor was restarted', epoch } }];
  }
}

function messagesOf(feed: TicketFeed, states: Iterable<TicketState>): Message[] {
  return feed.records(states).map((data) => ({ event: 'tickets.record', data }));
}
