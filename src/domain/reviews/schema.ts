import { z } from 'zod';
import * as field from '../../protocol/fields.js';
import { LIMITS } from '../../protocol/limits.js';
import { next, read, unknownNames, write } from '../../protocol/operations/define.js';

export const OpenReview = z.object({
  id: z.string(),
  agent: z.string(),
  subject: z.string(),
  reviewer: z.string().optional(),
  commit: z.string().optional(),
  ticket: z.string().optional(),
  createdAtMs: z.number().optional(),
});
export type OpenReview = z.infer<typeof OpenReview>;

export const Verdict = z.enum(['approve', 'changes']);

const ChangedFile = z.strictObject({ path: field.file, added: z.int(), removed: z.int() });

/** What a commit would bring to main. Whoever has git attaches it, since the server has none. */
export const Change = z.strictObject({
  files: field.listOf(ChangedFile, LIMITS.filesInReview),
  diff: z.string().max(LIMITS.diffBytes),
  isCut: z.boolean().optional().describe('The change is larger than this'),
});
export type Change = z.infer<typeof Change>;

export const Review = OpenReview.extend({
  state: z.enum(['open', 'answered', 'withdrawn']),
  verdict: Verdict.optional(),
  answeredBy: z.string().optional(),
  note: z.string().optional(),
  stale: z.boolean(),
});
export type Review = z.infer<typeof Review>;

const review = field.id.describe("The review's id");

export const REVIEW_OPERATIONS = {
  'reviews/request': write('journal', {
    description:
      'Ask for a review of a commit. Your ticket moves to review; its earlier ones turn stale.',
    input: {
      subject: field.text.describe('What to review'),
      reviewer: field.agent.optional().describe('Who is asked; by default anyone'),
      commit: field.name.optional().describe('The verdict holds for it alone; by default HEAD'),
      ticket: field.id.optional().describe('The ticket that it belongs to'),
      change: Change.optional().describe("The commit's files and diff; by default from git"),
    },
    output: { review: Review, unknownNames },
    tool: { core: true, unlisted: ['change'] },
  }),
  'reviews/answer': write('journal', {
    description: 'Give a verdict on an open review. Nobody approves their own.',
    input: {
      review,
      verdict: Verdict.describe('Approve, or ask for changes'),
      commit: field.name.optional().describe('The commit that you read; another one is refused'),
      note: z.string().optional().describe('Your remarks'),
    },
    output: { review: Review },
    tool: { core: true },
  }),
  'reviews/withdraw': write('journal', {
    description: 'Withdraw your request for a review.',
    input: { review },
    output: { review: Review },
  }),
  'reviews/list': read('journal', {
    description: 'List reviews, ended ones too, oldest first.',
    input: {
      review: review.optional(),
      ticket: field.id.optional().describe("Only this ticket's"),
      ...field.paging,
    },
    output: { reviews: z.array(Review), next },
    command: { argument: 'review' },
  }),
  'diffs/get': read('journal', {
    description: "Read the files and the diff of a review's commit, if they were attached.",
    input: { review },
    output: { change: Change.optional() },
    // A model has git, which shows it better.
    tool: false,
  }),
};
