import { z } from 'zod';
import * as field from '../../protocol/fields.js';
import { LIMITS } from '../../protocol/limits.js';
import { next, read, unknownNames, write } from '../../protocol/operations/define.js';
import { Claim } from '../claims/schema.js';
import { comments } from '../messages/schema.js';
import { holding, Ticket } from '../tickets/schema.js';
import { Handover } from './handover.js';

export * from './handover.js';

const handover = field.id.describe("The handover's id");

export const HANDOVER_OPERATIONS = {
  'handovers/publish': write('journal', {
    description: 'Offer your work to another agent. You hold it until somebody takes it.',
    input: {
      note: field.text.describe('What the taker needs to know'),
      to: field.agent.optional().describe('Who may take it; by default anyone'),
      ticket: field.id.optional().describe('A ticket of yours; its claim goes with it'),
      claims: field.listOf(field.id, LIMITS.pathsPerClaim).default([]).describe('Claims to move'),
    },
    output: { handover: Handover, unknownNames },
    tool: { core: true },
  }),
  'handovers/take': write('journal', {
    description: 'Take a handover: its ticket and claims become yours at once, with new fences.',
    input: { handover, ...holding },
    output: {
      handover: Handover,
      claims: z.array(Claim),
      ticket: Ticket.optional(),
      unclaimed: z
        .array(z.string())
        .optional()
        .describe('Paths and locks whose claim had ended, and that are not free'),
      ...comments,
    },
    tool: {
      core: true,
      unlisted: ['lease', 'person'],
      advice: ({ code }) =>
        code === 'claim_conflict'
          ? 'Ask its author to publish it again with all its claims. If its ticket is done, leave it.'
          : undefined,
    },
  }),
  'handovers/withdraw': write('journal', {
    description: 'Withdraw a handover that nobody has taken. Anybody may withdraw a dead one.',
    input: {
      handover,
      force: z.boolean().optional().describe("Withdraw another agent's handover"),
    },
    output: { handover: Handover },
  }),
  'handovers/list': read('journal', {
    description: 'List handovers with their notes, ended ones too, oldest first.',
    input: {
      handover: handover.optional(),
      ticket: field.id.optional().describe("Only this ticket's"),
      ...field.paging,
    },
    output: { handovers: z.array(Handover), next },
    tool: { core: true },
    command: { argument: 'handover' },
  }),
};
