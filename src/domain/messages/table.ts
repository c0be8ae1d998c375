import { Table } from '../../journal/table.js';
import { Quota } from '../../journal/views.js';
import { LIMITS } from '../../protocol/limits.js';
import { namesReaching } from '../../protocol/names.js';
import type { BoardMessage, FeedEvent } from '../../protocol/rows.js';

declare module '../../journal/project.js' {
  interface Project {
    messages: Messages;
  }
}

/** Comments are counted apart, so that no chatter can push them out. Open questions aren't counted. */
export class Messages extends Table<BoardMessage> {
  readonly name = 'messages';
  protected readonly noun = 'message';
  readonly #comments = this.view(quotaOf(({ ticket }) => ticket !== undefined));
  readonly #others = this.view(quotaOf(({ ticket }) => ticket === undefined));
  readonly #byOpenness = this.index<true>((message) => isOpen(message) || undefined);
  readonly #byName = this.index(({ agent, to }) => [...to, writtenBy(agent)]);
  readonly #openByName = this.index((message) => (isOpen(message) ? message.to : undefined));
  readonly #byTicket = this.index(({ ticket }) => ticket);

  get openCount(): number {
    return this.#byOpenness.count(true);
  }

  get isCrowded(): boolean {
    return this.#comments.fullness > 1 || this.#others.fullness > 1;
  }

  /** The share of their limit that messages like this one take. */
  fullnessBeside({ ticket }: Pick<BoardMessage, 'ticket'>): number {
    return (ticket === undefined ? this.#others : this.#comments).fullness;
  }

  open(): Iterable<BoardMessage> {
    return this.#byOpenness.rows([true]);
  }

  reaching(agent: string, after?: string): Iterable<BoardMessage> {
    return this.#byName.rows(namesReaching(agent), after);
  }

  toOrFrom(agent: string, after?: string): Iterable<BoardMessage> {
    return this.#byName.rows([...namesReaching(agent), writtenBy(agent)], after);
  }

  openFor(agent: string): Iterable<BoardMessage> {
    return this.#openByName.rows(namesReaching(agent));
  }

  ofTicket(ticket: string, after?: string): Iterable<BoardMessage> {
    return this.#byTicket.rows([ticket], after);
  }

  protected fold({ kind, data }: FeedEvent): void {
    if (!kind.startsWith('message.')) return;
    const message = data as BoardMessage;
    this.set(message.id, message);
    const question = this.get(message.replyTo ?? '');
    if (question && isOpen(question)) this.set(question.id, { ...question, reply: message.id });
  }
}

/** No agent's name begins with `@`. */
function writtenBy(agent: string): string {
  return `@${agent}`;
}

export function isOpen({ ask, reply }: BoardMessage): boolean {
  return ask === true && reply === undefined;
}

function quotaOf(isCounted: (message: BoardMessage) => boolean): Quota<BoardMessage> {
  return new Quota({
    rows: LIMITS.messagesPerProject,
    bytes: LIMITS.messageBytesPerProject,
    covers: (message) => !isOpen(message) && isCounted(message),
  });
}
