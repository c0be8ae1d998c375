import { z } from 'zod';
import * as field from '../../protocol/fields.js';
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

export const Review = OpenReview.extend({
  state: z.enum(['open', 'answered', 'withdrawn']),
  verdict: Verdict.optional(),
  answeredBy: z.string().optional(),
  note: z.string().optional(),
  stale: z.boolean(),
});
export type Review = z.infer<typeof Review>;

/** Each kind of event, and its `data`. */
export interface ReviewEvents {
  'review.requested': Review;
  'review.answered': Review;
  'review.superseded': Review;
  'review.withdrawn': Review;
}

const review = field.id.describe("The review's id");

export const REVIEW_OPERATIONS = {
  'reviews/request': write('journal', {
    description: 'Ask for a review. Earlier reviews of the same ticket turn stale.',
    input: {
      subject: field.text.describe('What to review'),
      reviewer: field.agent.optional().describe('Who is asked; by default anyone'),
      commit: field.name.optional().describe('The commit that the verdict will hold for'),
      ticket: field.id.optional().describe('The ticket that it belongs to'),
    },
    output: { review: Review, unknownNames },
    tool: { core: true },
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
};
