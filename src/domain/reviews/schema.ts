import { z } from 'zod';
import * as field from '../../protocol/fields.js';
import { Review, Verdict } from '../../protocol/rows.js';
import { next, read, unknownNames, write } from '../../protocol/operations/define.js';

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
  }),
};
