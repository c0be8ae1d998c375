import { z } from 'zod';
import * as field from '../../protocol/fields.js';
import { LIMITS } from '../../protocol/limits.js';
import { next, read, write } from '../../protocol/operations/define.js';
import { Change } from '../reviews/schema.js';

const Cause = z
  .enum(['conflict', 'check', 'changes', 'missing', 'approval', 'checkout', 'paused'])
  .describe('Why it was returned, or with the last three why it waits in the queue');

export const Landing = z.object({
  id: z.string(),
  agent: z.string(),
  ticket: z.string().optional(),
  branch: z.string(),
  commit: z.string(),
  subject: z.string().optional().describe("The commit's first line"),
  clone: z.string().optional().describe('The clone that has the commit, whose worker takes it'),
  state: z.enum(['queued', 'checking', 'landed', 'returned', 'withdrawn']),
  cause: Cause.optional(),
  reason: z.string().optional(),
  files: field.strings
    .optional()
    .describe("The conflict's, or those in the way in main's checkout"),
  output: z.string().optional().describe("The end of the check's output"),
  approvals: field.strings.describe('Who approved this very commit'),
  candidate: z
    .string()
    .optional()
    .describe('The commit that has passed, and that main is moving to'),
  landedAs: z.string().optional().describe('The commit of main that has it'),
  createdAtMs: z.number(),
  updatedAtMs: z.number(),
});
export type Landing = z.infer<typeof Landing>;

/** Each kind of event, and its `data`. */
export interface LandingEvents {
  'landing.queued': Landing;
  'landing.approved': Landing;
  'landing.waiting': Landing;
  'landing.paused': Landing;
  'landing.checking': Landing;
  'landing.passed': Landing;
  'landing.landed': Landing;
  'landing.returned': Landing;
  'landing.withdrawn': Landing;
}

const landing = field.id.describe("The landing's id");

export const LANDING_OPERATIONS = {
  'landings/request': write('journal', {
    description:
      'Queue your commit to be checked and merged into main, which finishes its ticket. You are told the outcome.',
    input: {
      ticket: field.id.optional().describe('By default yours'),
      branch: field.name.optional().describe("By default the worktree's"),
      commit: field.name.optional().describe("By default the worktree's HEAD"),
      subject: field.note.optional().describe("By default the commit's first line"),
      clone: field.name.optional().describe('The clone that has the commit'),
    },
    output: {
      landing: Landing,
      warning: z.string().optional().describe('That nobody works the queue'),
    },
    tool: { core: true, unlisted: ['branch', 'subject', 'clone'] },
  }),
  'landings/withdraw': write('journal', {
    description: 'Take your commit out of the queue.',
    input: { landing, force: z.boolean().optional().describe("Withdraw another agent's") },
    output: { landing: Landing },
  }),
  'landings/list': read('journal', {
    description: 'List landings, ended ones too, oldest first.',
    input: {
      landing: landing.optional(),
      ticket: field.id.optional().describe("Only this ticket's"),
      commit: field.commit.optional().describe('Only those of this commit'),
      open: z.boolean().optional().describe('Only those that are queued or being checked'),
      newest: z.boolean().optional().describe('Newest first'),
      ...field.paging,
    },
    output: { landings: z.array(Landing), next },
    command: { argument: 'landing' },
  }),
  'landings/report': write('journal', {
    description: "Say where a landing stands. It is for `boardcast land`, under the queue's lock.",
    input: {
      landing,
      clone: field.name.describe('The clone whose queue you work'),
      fence: z.int().describe('That of your claim of the lock land:CLONE'),
      state: z.enum(['queued', 'checking', 'landed', 'returned']),
      cause: Cause.optional(),
      reason: field.note.optional(),
      files: field.someFiles.optional(),
      output: z.string().max(LIMITS.outputCharacters).optional(),
      candidate: field.commit.optional().describe('It has passed; it can no longer be withdrawn'),
      landedAs: field.commit.optional(),
      beneath: z
        .array(field.commit)
        .max(LIMITS.pageRows)
        .optional()
        .describe('The other commits that it would bring to main, newest first'),
      change: Change.optional().describe('For the review, if it waits for an approval'),
    },
    output: { landing: Landing },
    tool: false,
  }),
};
