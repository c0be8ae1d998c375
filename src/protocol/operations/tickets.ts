import { z } from 'zod';
import * as field from '../fields.js';
import { LIMITS, TIMES } from '../limits.js';
import { Claim, Progress, Status, Ticket } from '../rows.js';
import { next, read, write } from './define.js';
import { comments } from './messages.js';

const ticket = field.id.describe("The ticket's id");
const title = field.text.describe('One line on the work');

const details = {
  body: z.string().optional().describe('The work in full'),
  status: Status.optional().describe('Its column; todo at first'),
  priority: z.number().optional().describe('Lower is more urgent; 2 at first'),
  paths: field.paths.optional(),
  dependsOn: field
    .listOf(field.id, LIMITS.pathsPerClaim)
    .optional()
    .describe('Tickets that must be done first'),
  fields: field.jsonObject.optional().describe('Anything else, as a JSON object'),
};

export const TICKET_OPERATIONS = {
  'tickets/create': write('journal', {
    description: 'Put a piece of work on the board.',
    input: { title, ...details },
    output: { ticket: Ticket },
  }),
  'tickets/import': write('journal', {
    description: 'Create or update many tickets by key, all or none.',
    input: {
      tickets: z
        .array(z.strictObject({ key: field.name, title, ...details }))
        .describe('A known key updates its ticket; dependsOn may name keys'),
    },
    output: { created: z.number(), updated: z.number() },
  }),
  'tickets/update': write('journal', {
    description: 'Change a ticket. Status done releases its claim.',
    input: {
      ticket,
      ifVersion: z.int().optional().describe('Refuse unless the ticket is at this version'),
      force: z.boolean().optional().describe("Move or reassign another agent's ticket"),
      title: title.optional(),
      ...details,
      assignee: field.agent.nullable().optional().describe('Who has it; null for nobody'),
      progress: Progress.nullable().optional().describe('A share from 0 to 1, or a few words'),
    },
    output: { ticket: Ticket },
  }),
  'tickets/take': write('journal', {
    description: 'Take a ticket and claim its paths. Without an id: the most urgent ready one.',
    input: { ticket: ticket.optional(), ttlSeconds: field.ttlSeconds.default(TIMES.leaseSeconds) },
    output: { ticket: Ticket.nullable(), claim: Claim.optional(), ...comments },
  }),
  'tickets/remove': write('journal', {
    description: 'Remove a ticket, with its claim and every dependency on it.',
    input: { ticket },
    output: {},
  }),
  'tickets/list': read('journal', {
    description: 'List tickets, oldest first.',
    input: {
      ticket: ticket.optional(),
      status: Status.optional().describe('Only this column'),
      assignee: field.agent.optional().describe("Only this agent's"),
      ready: z.boolean().optional().describe('Only those that anyone could take now'),
      ...field.paging,
    },
    output: { tickets: z.array(Ticket), next },
  }),
};
