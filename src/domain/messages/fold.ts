import { LIMITS } from '../../protocol/limits.js';
import { namesReaching } from '../../protocol/names.js';
import type { BoardMessage, FeedEvent, Question } from '../../protocol/rows.js';
import { clip } from '../../protocol/text.js';
import { Fold } from '../../journal/fold.js';
import { IdIndex } from '../../journal/id-index.js';
import { Retention, trimmedFrom } from '../../journal/retention.js';

/** Comments are counted apart, so that no chatter can push them out. Open questions aren't counted. */
export class Messages extends Fold<BoardMessage> {
  readonly name = 'messages';
  protected readonly noun = 'message';
  readonly #comments = new Retention(LIMITS.messagesPerProject, LIMITS.messageBytesPerProject);
  readonly #others = new Retention(LIMITS.messagesPerProject, LIMITS.messageBytesPerProject);
  readonly #open = new Set<string>();
  readonly #byName = new IdIndex();
  readonly #openByName = new IdIndex();
  readonly #byTicket = new IdIndex();

  get openIds(): ReadonlySet<string> {
    return this.#open;
  }

  get isCrowded(): boolean {
    return this.#comments.fullness > 1 || this.#others.fullness > 1;
  }

  /** The share of their limit that messages like this one take. */
  fullnessBeside(message: Pick<BoardMessage, 'ticket'>): number {
    return this.#countOf(message).fullness;
  }

  reaching(agent: string, after?: string): Iterable<BoardMessage> {
    return this.#rowsOf(this.#byName.ids(namesReaching(agent), after));
  }

  openFor(agent: string): Iterable<BoardMessage> {
    return this.#rowsOf(this.#openByName.ids(namesReaching(agent)));
  }

  ofTicket(ticket: string, after?: string): Iterable<BoardMessage> {
    return this.#rowsOf(this.#byTicket.ids([ticket], after));
  }

  apply(event: FeedEvent): void {
    const { kind, data } = event;
    for (const id of trimmedFrom(this.name, event)) this.set(id, undefined);
    if (!kind.startsWith('message.')) return;
    const message = data as BoardMessage;
    this.set(message.id, message);
    const question = this.get(message.replyTo ?? '');
    if (question && isOpen(question)) this.set(question.id, { ...question, reply: message.id });
  }

  protected override reindex(
    before: BoardMessage | undefined,
    after: BoardMessage | undefined,
  ): void {
    if (before) this.#index('delete', before);
    if (after) this.#index('add', after);
  }

  #index(change: 'add' | 'delete', message: BoardMessage): void {
    const { id, to, ticket } = message;
    for (const name of to) this.#byName[change](name, id);
    if (ticket !== undefined) this.#byTicket[change](ticket, id);
    if (isOpen(message)) {
      this.#open[change](id);
      for (const name of to) this.#openByName[change](name, id);
    } else this.#countOf(message)[change](message);
  }

  #countOf({ ticket }: Pick<BoardMessage, 'ticket'>): Retention {
    return ticket === undefined ? this.#others : this.#comments;
  }

  *#rowsOf(ids: Iterable<string>): Iterable<BoardMessage> {
    for (const id of ids) yield this.require(id);
  }
}

export function isOpen({ ask, reply }: BoardMessage): boolean {
  return ask === true && reply === undefined;
}

export function questionRow({ id, agent, to, ticket, text, tsMs }: BoardMessage): Question {
  return { id, agent, to, ticket, text: clip(text, LIMITS.noteCharacters), tsMs };
}
