import { unique } from '../../common/collections.js';
import { atLimit, invalid } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { oldestFirst, reaches } from '../../protocol/names.js';
import type { BoardMessage, Ticket } from '../../protocol/rows.js';
import { summaryOf } from '../../protocol/signals.js';
import { type Command, type Decision, type Query, rowEvent } from '../../journal/decision.js';
import { pageOfRows } from '../../journal/paging.js';
import type { Project } from '../../journal/project.js';

export const sendMessage: Command<'messages/send'> = (project, input, context) => {
  const { agent, text, replyTo } = input;
  const ask = input.ask || input.waitSeconds > 0 || undefined;
  if (ask && project.messages.openIds.size >= LIMITS.questionsPerProject) {
    throw atLimit('open questions', LIMITS.questionsPerProject);
  }
  const original = replyTo === undefined ? undefined : project.messages.require(replyTo);
  const ticket =
    input.ticket === undefined
      ? project.tickets.get(original?.ticket ?? '')
      : project.tickets.named(input.ticket);
  const implied = [original?.agent, ticket?.assignee].filter((name) => name !== undefined);
  const to = unique([...(input.to ?? []), ...implied.filter((name) => name !== agent)]);
  const id = context.newId('m');
  const message = { id, agent, text, to, ticket: ticket?.id, replyTo, ask, tsMs: context.nowMs };
  const kind = ask ? 'message.asked' : original ? 'message.replied' : 'message.sent';
  // With a summary, it is a signal on a server that knows no messages too.
  const event = { ...rowEvent(kind, agent, message, to), summary: summaryOf(text) };
  return {
    answer: { message, unknownNames: project.agents.unknown(input.to ?? [], agent) },
    events: [event],
  };
};

export const listMessages: Query<'messages/list'> = (project, input) => {
  const { message: id, for: agent, unread, after, limit } = input;
  if (unread && agent === undefined) throw invalid('unread', 'needs `for`, to say whose');
  const { messages, inboxes, tickets } = project;
  // Comments outlast their ticket, and are then found by its id.
  const ticket = input.ticket && (tickets.find(input.ticket)?.id ?? input.ticket);
  const unreadIds =
    agent && unread
      ? new Set(inboxes.unread(agent).map(({ signal }) => signal.subject))
      : undefined;

  const candidates = (): Iterable<BoardMessage | undefined> => {
    if (id !== undefined) return [messages.get(id)];
    if (unreadIds) return Array.from(unreadIds, (subject = '') => messages.get(subject));
    if (ticket !== undefined) return messages.ofTicket(ticket, after);
    return agent === undefined ? messages.rows(after) : messages.reaching(agent, after);
  };
  const isWanted = (row: BoardMessage): boolean =>
    (after === undefined || oldestFirst(row.id, after) > 0) &&
    (ticket === undefined || row.ticket === ticket) &&
    (agent === undefined || row.to.some((name) => reaches(name, agent))) &&
    (unreadIds?.has(row.id) ?? true);
  const { rows, next } = pageOfRows(candidates(), limit, isWanted);
  return { messages: rows, next };
};

/** Adds the newest comments to the answer of a command that gives its caller a ticket. */
export function withComments<Input, Context, Answer extends { ticket?: Ticket | null }>(
  command: (project: Project, input: Input, context: Context) => Decision<Answer>,
): typeof command {
  return (project, input, context) => {
    const decision = command(project, input, context);
    const all = [...project.messages.ofTicket(decision.answer.ticket?.id ?? '')];
    if (all.length === 0) return decision;
    const { rows } = pageOfRows(all.reverse(), Infinity, () => true, LIMITS.newsBytes);
    const earlierComments = all.length - rows.length || undefined;
    return {
      ...decision,
      answer: { ...decision.answer, comments: rows.reverse(), earlierComments },
    };
  };
}
