import { z } from 'zod';
import * as field from '../../protocol/fields.js';
import { LIMITS } from '../../protocol/limits.js';
import { BoardMessage, Signal } from '../../protocol/rows.js';
import { next, read, unknownNames, write } from '../../protocol/operations/define.js';

const text = field.text.max(
  LIMITS.messageCharacters,
  `is over the limit of ${LIMITS.messageCharacters} characters`,
);

const reading = {
  kinds: field.kinds.optional().describe('Only these kinds, such as review.answered,message.*'),
  waitSeconds: field.waitSeconds.default(0).describe('Wait this long for a first one'),
  limit: field.pageSize.default(20),
};

const unread = z.number().describe('How many are unread, of any kind');

const pending = z.object({
  count: z.number(),
  first: z.array(z.object({ id: z.string(), agent: z.string(), summary: z.string() })),
});

/** Beside a ticket, for whoever takes it. */
export const comments = {
  comments: z.array(BoardMessage).optional().describe("The ticket's newest comments, oldest first"),
  earlierComments: z.number().optional().describe('How many more `messages/list` has'),
};

export const MESSAGE_OPERATIONS = {
  'messages/send': write('journal', {
    description: 'Write to agents, comment on a ticket, ask a question, or reply.',
    input: {
      text: text.describe('What to say'),
      to: field.listOf(field.agent, LIMITS.namesPerMessage).optional().describe('Who is told'),
      ticket: field.id.optional().describe('Comment on it; its assignee is told'),
      replyTo: field.id.optional().describe('The message that this answers'),
      ask: z.boolean().optional().describe('Keep it on the board until a reply'),
      waitSeconds: field.waitSeconds.default(0).describe('Ask, and wait this long for the reply'),
    },
    output: { message: BoardMessage, reply: BoardMessage.optional(), unknownNames },
  }),
  'messages/list': read('journal', {
    description: 'List messages and comments, oldest first.',
    input: {
      message: field.id.optional().describe("One message's id"),
      ticket: field.id.optional().describe("Only this ticket's comments"),
      for: field.agent.optional().describe('Only those that reach this agent'),
      unread: z.boolean().optional().describe('With `for`, only those that it has not read'),
      ...field.paging,
    },
    output: { messages: z.array(BoardMessage), next },
  }),
  'inbox/list': read('journal', {
    description: "Look at an agent's unread news and at what waits for it. Nothing counts as read.",
    input: {
      for: field.agent.describe('Whose inbox'),
      after: field.paging.after,
      ...reading,
    },
    output: {
      signals: z.array(Signal),
      unread,
      cursor: z.string().describe('Whatever comes later has a higher one'),
      open: z
        .object({ questions: pending, reviews: pending, handovers: pending, waiting: pending })
        .describe('What stays on the board until the agent acts'),
      next,
    },
  }),
  'inbox/take': write('journal', {
    description:
      'Take your unread news, oldest first. Each is given once, if the token may mark it.',
    // To read one's own news changes nothing that another agent relies on.
    role: 'read',
    input: {
      for: field.agent.optional().describe("Follow another's inbox; it stays unread for its owner"),
      cursor: field.name.optional().describe('Only the one with this cursor'),
      ...reading,
    },
    output: { signals: z.array(Signal), unread },
  }),
};
