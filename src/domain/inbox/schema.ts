import { z } from 'zod';
import * as field from '../../protocol/fields.js';
import { LIMITS } from '../../protocol/limits.js';
import { Signal } from '../../protocol/operations/board.js';
import { next, read, write } from '../../protocol/operations/define.js';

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

export const INBOX_OPERATIONS = {
  'inbox/list': read('journal', {
    description: "Look at an agent's unread news and at what waits for it. Nothing counts as read.",
    input: {
      for: field.agent.describe("Whose inbox; a command takes the caller's"),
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
    tool: false,
    command: { caller: 'for' },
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
    tool: {
      core: true,
      name: 'signals_wait',
      description:
        'Wait for news addressed to you: a message, a review or verdict, a handover, a ticket, a queue. Answers at once if some is unread.',
      input: {
        waitSeconds: field.waitSeconds.default(LIMITS.waitSeconds).describe('0 only looks'),
      },
    },
  }),
};
