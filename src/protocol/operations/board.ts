import { z } from 'zod';
import { Claim, Queued, Waiting } from '../../domain/claims/schema.js';
import { OpenHandover } from '../../domain/handovers/schema.js';
import { Landing } from '../../domain/landings/schema.js';
import { Question } from '../../domain/messages/schema.js';
import { OpenReview } from '../../domain/reviews/schema.js';
import * as field from '../fields.js';
import { LIMITS } from '../limits.js';
import { next, read, write } from './define.js';
import { Overlap, Peer } from './peers.js';

export const Sources = z.record(
  z.string(),
  z.object({ ok: z.boolean(), reason: z.string().optional() }),
);
export type Sources = z.infer<typeof Sources>;

export const Blackboard = z.object({
  project: z.string(),
  complete: z.boolean(),
  sources: Sources,
  peers: z.array(Peer),
  claims: z.array(Claim),
  waiting: z.array(Waiting),
  overlaps: z.array(Overlap),
  reviews: z.array(OpenReview),
  handovers: z.array(OpenHandover),
  questions: z.array(Question),
  landings: z.array(Landing).describe('Those that are queued or being checked'),
  queue: z.array(Queued).optional().describe('Only in the brief form, whose `waiting` is empty'),
});
export type Blackboard = z.infer<typeof Blackboard>;

export const Signal = z.object({
  cursor: z.string(),
  tsMs: z.number(),
  kind: z.string(),
  agent: z.string().optional(),
  to: field.strings.optional(),
  summary: z.string(),
  subject: z.string().optional().describe('The id of the review, handover, message or the like'),
  about: z.string().optional().describe('The message that it answers, or else its ticket'),
  note: z.string().optional().describe("The writer's words, where the summary lacks some"),
});
export type Signal = z.infer<typeof Signal>;

const position = { epoch: z.string(), cursor: z.string() };

export const brief = z
  .boolean()
  .optional()
  .describe('Show the waiters as `queue`, without working out whom each is behind');

export const BOARD_OPERATIONS = {
  'blackboard/get': read('builder', {
    description: 'Read the whole board: who is here, who holds what, what waits for whom.',
    input: {
      brief,
      limit: field.pageSize
        .unwrap()
        .optional()
        .describe('Only so many rows, of all lists together'),
      after: z.string().optional().describe('With `limit`, the `next` of the page before'),
    },
    output: { ...position, version: z.number(), blackboard: Blackboard, next },
    tool: {
      core: true,
      input: {
        limit: field.pageSize,
        after: z.string().optional().describe('The `next` of the page before'),
      },
    },
  }),
  'signals/list': read('monitor', {
    description: 'Read the news after a cursor, and wait for some if there is none.',
    input: {
      after: z.string().optional().describe('A cursor; by default from the oldest kept'),
      epoch: z.string().optional().describe('The epoch that came with the cursor'),
      for: field.agent.optional().describe('Only signals that wait for this agent'),
      waitSeconds: field.waitSeconds.default(0).describe('Wait this long for a first signal'),
      limit: field.pageSize.default(LIMITS.signalsPerProject),
    },
    output: { ...position, signals: z.array(Signal), next },
    tool: false,
  }),
  'projects/list': read('gateway', {
    description: 'List the projects.',
    scope: 'visible',
    input: { ...field.paging, limit: field.pageSize.default(LIMITS.projects) },
    output: { projects: z.array(z.object({ id: z.string() })), next },
    tool: false,
  }),
  'projects/remove': write('gateway', {
    description: 'Delete a project and all that it holds, for good.',
    role: 'admin',
    input: { project: field.name.describe('The project to delete') },
    output: {},
  }),
};
