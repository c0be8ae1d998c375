import { z } from 'zod';
import * as field from '../../protocol/fields.js';
import { LIMITS } from '../../protocol/limits.js';
import { next, read, unknownNames, write } from '../../protocol/operations/define.js';

export const Question = z.object({
  id: z.string(),
  agent: z.string(),
  to: field.strings,
  ticket: z.string().optional(),
  text: z.string(),
  tsMs: z.number(),
});
export type Question = z.infer<typeof Question>;

/** Not `Message`, which is what a stream sends. */
export const BoardMessage = Question.extend({
  replyTo: z.string().optional(),
  ask: z.boolean().optional(),
  reply: z.string().optional().describe("A question's first reply"),
});
export type BoardMessage = z.infer<typeof BoardMessage>;

const text = field.text.max(
  LIMITS.messageCharacters,
  `is over the limit of ${LIMITS.messageCharacters} characters`,
);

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
    tool: { core: true },
  }),
  'messages/list': read('journal', {
    description: 'List messages and comments, oldest first.',
    input: {
      message: field.id.optional().describe("One message's id"),
      ticket: field.id.optional().describe("Only this ticket's comments"),
      for: field.agent.optional().describe('Only those that reach this agent'),
      with: field.agent.optional().describe('Only those that this agent wrote, or that reach it'),
      unread: z.boolean().optional().describe('With `for`, only those that it has not read'),
      ...field.paging,
    },
    output: { messages: z.array(BoardMessage), next },
    tool: {
      core: true,
      unlisted: ['with'],
      defaults: ({ unread }, agent) => (unread ? { for: agent } : {}),
    },
    command: { argument: 'message' },
  }),
};
