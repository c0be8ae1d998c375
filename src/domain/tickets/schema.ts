import { z } from 'zod';
import * as field from '../../protocol/fields.js';
import { LIMITS, TIMES } from '../../protocol/limits.js';
import { Claim, Handover, Progress, Status, Ticket, TicketChange } from '../../protocol/rows.js';
import { next, read, unknownNames, write } from '../../protocol/operations/define.js';
import { comments } from '../messages/schema.js';

const ticket = field.id.describe("The ticket's id or key");
const title = field.text.describe('One line on the work');

const hold = field.text.max(
  LIMITS.noteCharacters,
  `is over the limit of ${LIMITS.noteCharacters} characters`,
);

const details = {
  body: z.string().optional().describe('The work in full'),
  status: Status.optional().describe('todo at first'),
  hold: hold.nullable().optional().describe('Why it is not ready; null clears it'),
  priority: z.number().optional().describe('Lower is more urgent; 2 at first'),
  paths: field.paths.optional(),
  dependsOn: field
    .listOf(field.id, LIMITS.pathsPerClaim)
    .optional()
    .describe('Ids or keys of tickets to finish first'),
  fields: field.jsonObject
    .optional()
    .describe('Merged by key; null removes one. `labels` lists strings'),
};

const label = field.name.optional().describe('Only with this among `fields.labels`');

const asSeen = {
  ifVersion: z.int().optional().describe('Refuse unless the ticket is at this version'),
  ifAssignee: field.agent.nullable().optional().describe('Refuse unless this is its assignee'),
};

const person = z.boolean().optional().describe('The ticket stays yours when its claim runs out');

/** How a taker holds its ticket. */
export const holding = {
  lease: z
    .boolean()
    .optional()
    .describe('False keeps a ticket without paths for good, with no claim to renew'),
  person,
};

export const TICKET_OPERATIONS = {
  'tickets/create': write('journal', {
    description: 'Put work on the board.',
    input: {
      title,
      ...details,
      hold: hold.optional().describe('Why it is not ready'),
      assignee: field.agent.optional().describe('Who gets it first'),
      person,
    },
    output: { ticket: Ticket, claim: Claim.optional(), unknownNames },
  }),
  'tickets/import': write('journal', {
    description: 'Create or update many tickets by key, all or none.',
    input: {
      tickets: field
        .arrayOf(z.strictObject({ key: field.name, title, ...details }))
        .describe('A known key updates its ticket; dependsOn may name keys'),
      force: z.boolean().optional().describe("End others' claims, with a token held to names"),
    },
    output: { created: z.number(), updated: z.number() },
  }),
  'tickets/update': write('journal', {
    description: 'Change a ticket. Status doing takes it; done releases its claim.',
    input: {
      ticket,
      ...asSeen,
      force: z.boolean().optional().describe("Move or reassign another agent's ticket"),
      title: title.optional(),
      ...details,
      assignee: field.agent.nullable().optional().describe('Who has it; null for nobody'),
      progress: Progress.nullable().optional().describe('A share from 0 to 1, or a few words'),
      person,
    },
    output: { ticket: Ticket, claim: Claim.optional(), unknownNames },
  }),
  'tickets/take': write('journal', {
    description: 'Take a ticket and claim its paths. By default the next ready one, yours first.',
    input: {
      ticket: ticket.optional(),
      ttlSeconds: field.ttlSeconds.default(TIMES.leaseSeconds),
      label,
      ...holding,
    },
    output: {
      ticket: Ticket.nullable(),
      claim: Claim.optional(),
      handover: Handover.optional().describe('What its last holder left with it'),
      ...comments,
    },
  }),
  'tickets/remove': write('journal', {
    description: 'Remove a ticket, with its claim and every dependency on it.',
    input: {
      ticket,
      ...asSeen,
      force: z.boolean().optional().describe('Remove a ticket that another agent has begun'),
    },
    output: {},
  }),
  'tickets/list': read('journal', {
    description: 'List tickets, oldest first.',
    input: {
      ticket: ticket.optional(),
      status: Status.optional().describe('Only this column'),
      assignee: field.agent.optional().describe("Only this agent's"),
      label,
      ready: z.boolean().optional().describe('Only those that anyone could take now'),
      ...field.paging,
    },
    output: { tickets: z.array(Ticket), next },
  }),
  'history/list': read('journal', {
    description: 'List who changed what of the tickets, with the old values, oldest first.',
    input: { ticket: ticket.optional(), ...field.paging },
    output: { changes: z.array(TicketChange), next },
  }),
};
