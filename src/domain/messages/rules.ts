import { unique } from '../../common/collections.js';
import { ignore } from '../../common/log.js';
import type { Caller } from '../../contracts/operations.js';
import { atLimit, BoardcastError, invalid } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { oldestFirst, reaches, withParent } from '../../protocol/names.js';
import type { Checked, Output } from '../../protocol/operations/index.js';
import type { BoardMessage, Question, Ticket } from '../../protocol/rows.js';
import { summaryOf } from '../../protocol/signals.js';
import { type Command, type NewEvent, type Query, rowEvent } from '../../journal/decision.js';
import { pageOfRows } from '../../journal/paging.js';
import type { Project } from '../../journal/project.js';
import type { Engine, Rules, Spare, Wording } from '../../journal/rules.js';
import { clip } from '../../protocol/text.js';
import { markRead } from '../inbox/table.js';
import { isOpen, Messages } from './table.js';

const sendMessage: Command<'messages/send'> = (project, input, context) => {
  const { agent, text, replyTo } = input;
  const ask = input.ask || input.waitSeconds > 0 || undefined;
  if (ask && project.messages.openCount >= LIMITS.questionsPerProject) {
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
  // That needs no room, or a full server would leave its asker waiting for good.
  const closesQuestion = original !== undefined && isOpen(original) && !ask;
  if (!closesQuestion) requireRoom(project, message, input.to ?? []);
  const event = { ...rowEvent(kind, agent, message, to), summary: summaryOf(text) };
  return {
    answer: { message, unknownNames: project.agents.unknown(input.to ?? [], agent) },
    events: [event],
    isCleanup: closesQuestion,
  };
};

/** A repeat of the request sends nothing, and waits for the reply to the same question. */
function sendAndWait(
  engine: Engine,
  input: Checked<'messages/send'>,
  caller: Caller,
): Promise<Output<'messages/send'>> {
  const { project, agent } = input;
  return engine.waits.during(input, caller, async (wait) => {
    const sent = await engine.write({
      project,
      decide: (state, context) => sendMessage(state, input, context),
      request: { name: 'messages/send', input },
    });
    if (input.waitSeconds === 0) return sent;
    const { message } = sent;
    const replyIn = ({ messages }: Project): BoardMessage | undefined =>
      messages.get(messages.get(message.id)?.reply ?? '');
    const reply = await wait.until([message.id], () => engine.read(project, replyIn), Boolean);
    if (!reply || wait.ending === 'abandoned') return sent;
    // At worst the asker hears the reply twice.
    await engine.write({ project, decide: markRead(agent, reply.id) }).catch(ignore);
    return { message: { ...message, reply: reply.id }, reply };
  });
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

const listMessages: Query<'messages/list'> = (project, input) => {
  const { message: id, for: agent, with: party, unread, after, limit } = input;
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
    if (party !== undefined) return messages.toOrFrom(party, after);
    return agent === undefined ? messages.rows(after) : messages.reaching(agent, after);
  };
  const isWanted = (row: BoardMessage): boolean =>
    (after === undefined || oldestFirst(row.id, after) > 0) &&
    (ticket === undefined || row.ticket === ticket) &&
    (agent === undefined || row.to.some((name) => reaches(name, agent))) &&
    (party === undefined || row.agent === party || row.to.some((name) => reaches(name, party))) &&
    (unreadIds?.has(row.id) ?? true);
  const { rows, next } = pageOfRows(candidates(), limit, isWanted);
  return { messages: rows, next };
};

/** The newest comments, for the answer that gives its caller a ticket. */
export function commentsOn(
  { messages }: Project,
  ticket: Ticket | undefined,
): { comments?: BoardMessage[]; earlierComments?: number } {
  const all = [...messages.ofTicket(ticket?.id ?? '')];
  if (all.length === 0) return {};
  const { rows } = pageOfRows(all.reverse(), Infinity, undefined, LIMITS.newsBytes);
  return { comments: rows.reverse(), earlierComments: all.length - rows.length || undefined };
}

const textOf: Wording = ({ summary, data }) => {
  const { replyTo, ticket, text } = data as BoardMessage;
  return { words: summary, about: replyTo ?? ticket, note: text };
};

function repliedTo({ kind, data }: NewEvent): string | undefined {
  return kind.startsWith('message.') ? (data as BoardMessage).replyTo : undefined;
}

function questionRow({ messages }: Project, id: string): Question | undefined {
  const message = messages.get(id);
  if (!message || !isOpen(message)) return undefined;
  const { agent, to, ticket, text, tsMs } = message;
  return { id, agent, to, ticket, text: clip(text, LIMITS.noteCharacters), tsMs };
}

/** Nothing goes while there is room, and no open question or comment on unfinished work ever does. */
const oldMessages: Spare<BoardMessage> = {
  table: ({ messages }) => messages,
  isCrowded: ({ messages }) => messages.isCrowded,
  mayGo(row, { messages, inboxes, tickets }, { oldMs, isShort }) {
    if (isOpen(row) || tickets.isUnfinished(row.ticket)) return false;
    const isCrowded = messages.fullnessBeside(row) > 1;
    return row.tsMs < oldMs ? isShort || isCrowded : isCrowded && !inboxes.isUnread(row.id);
  },
};

export const MESSAGES: Rules = {
  tables: (undo) => ({ messages: new Messages(undo) }),
  queries: { 'messages/list': listMessages },
  signals: { 'message.sent': textOf, 'message.asked': textOf, 'message.replied': textOf },
  lists: {
    questions: {
      ids: ({ messages }) => messages.open(),
      rowOf: questionRow,
      alsoChanged(_project, event) {
        const ids = [event.kind === 'message.asked' ? event.subject : undefined, repliedTo(event)];
        return ids.flatMap((id) => (id === undefined ? [] : { id }));
      },
    },
  },
  spare: [oldMessages],
  topicOf: repliedTo,
  service: (engine) => ({
    handlers: { 'messages/send': (input, caller) => sendAndWait(engine, input, caller) },
  }),
};
