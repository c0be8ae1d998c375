import { unique } from '../../common/collections.js';
import { atLimit, BoardcastError, invalid } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { oldestFirst, reaches, withParent } from '../../protocol/names.js';
import type { Checked } from '../../protocol/operations/index.js';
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
  const implied = [...(original ? withParent(original.agent) : []), ticket?.assignee].filter(
    (name) => name !== undefined,
  );
  const to = unique([...(input.to ?? []), ...implied.filter((name) => name !== agent)]);
  const id = context.newId('m');
  const message = { id, agent, text, to, ticket: ticket?.id, replyTo, ask, tsMs: context.nowMs };
  const kind = ask ? 'message.asked' : original ? 'message.replied' : 'message.sent';
  if (!closesQuestion(project, input)) requireRoom(project, message, input.to ?? []);
  const event = { ...rowEvent(kind, agent, message, to), summary: summaryOf(text) };
  return {
    answer: { message, unknownNames: project.agents.unknown(input.to ?? [], agent) },
    events: [event],
  };
};

/** That needs no room, or a full server would leave its asker waiting for good. */
export function closesQuestion(
  { messages }: Project,
  { replyTo = '', ask, waitSeconds }: Checked<'messages/send'>,
): boolean {
  return messages.openIds.has(replyTo) && !ask && waitSeconds === 0;
}

/** What is unread or unfinished is not dropped for a new message, so that has to be refused. */
function requireRoom({ messages, inboxes }: Project, message: BoardMessage, to: string[]): void {
  const limit = LIMITS.unreadMessagesPerName;
  const flooded = to.find((name) => inboxes.unreadMessagesOf(name) >= limit);
  if (flooded !== undefined) throw atLimit(`unread messages for ${flooded}`, limit);
  if (messages.fullnessBeside(message) < 2) return;
  const kept =
    message.ticket === undefined
      ? 'messages; older ones go once they are read, or past `serve --retain`'
      : 'comments; older ones go once they are read and their tickets are done or removed';
  throw new BoardcastError('busy', `this project has no room for more ${kept}`);
}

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
