import { z } from 'zod';
import type { BoardcastError } from '../../protocol/errors.js';
import * as field from '../../protocol/fields.js';
import { LIMITS, TIMES } from '../../protocol/limits.js';
import { next, read, unknownNames, write } from '../../protocol/operations/define.js';
import { Claim } from '../claims/schema.js';
import { Handover } from '../handovers/handover.js';
import { Landing } from '../landings/schema.js';
import { comments } from '../messages/schema.js';
import { Review } from '../reviews/schema.js';
import { STATUSES } from './ticket.js';

export const Status = z.enum(STATUSES);
export type Status = z.infer<typeof Status>;

export const Progress = z.union([z.number(), z.string(), field.jsonObject]);

const Unlanded = z.strictObject({
  branch: field.name,
  commit: field.commit.optional().describe('Absent while nothing is committed'),
  uncommitted: field.someFiles.optional(),
  conflicts: field.someFiles.optional().describe('Files in which the commit conflicts with main'),
  folder: field.file.optional().describe('Its worktree'),
});

export const Work = Unlanded.extend({
  landedAs: z.string().optional().describe('The commit of main that has it'),
});
export type Work = z.infer<typeof Work>;

export const Attempt = z.object({
  agent: z.string(),
  cause: z.enum(['conflict', 'check', 'changes', 'missing', 'abandoned', 'returned']),
  reason: z.string(),
  work: Work.optional(),
  landing: z.string().optional(),
  review: z.string().optional(),
  tsMs: z.number(),
});
export type Attempt = z.infer<typeof Attempt>;

export const Ticket = z.object({
  id: z.string(),
  key: z.string().optional(),
  title: z.string(),
  body: z.string().optional(),
  status: Status,
  hold: z.string().optional().describe('Why it is not ready'),
  priority: z.number(),
  assignee: z.string().optional(),
  handedFrom: field.strings
    .optional()
    .describe('Agents who handed it over and may no longer change it'),
  person: z.boolean().optional().describe('Its assignee keeps it when the claim runs out'),
  abandonedBy: z.string().optional().describe('Who had it until the claim ran out'),
  importedStatus: Status.optional().describe('What the last import said'),
  importedHold: z.string().optional().describe('The hold that the last import gave'),
  paths: field.strings,
  dependsOn: field.strings,
  progress: Progress.optional(),
  fields: field.jsonObject.optional(),
  work: Work.optional().describe('Where its work lies in git'),
  startedAtMs: z.number().optional().describe('When its assignee began'),
  attempts: z.array(Attempt).optional().describe('The last ten that came back, oldest first'),
  failures: z.number().optional().describe('How many came back since it was last on hold'),
  version: z.number(),
  updatedAtMs: z.number(),
});
export type Ticket = z.infer<typeof Ticket>;

export const TicketChange = z.object({
  id: z.string(),
  ticket: z.string(),
  kind: z.string().describe('ticket.created, ticket.updated or ticket.removed'),
  agent: z.string().optional(),
  changed: field.strings.describe('The fields that an update changed'),
  before: field.jsonObject
    .optional()
    .describe('What each of them was, or null; of a removal, the title'),
  status: Status.describe('After the change, as `assignee` is'),
  assignee: z.string().optional(),
  tsMs: z.number(),
});
export type TicketChange = z.infer<typeof TicketChange>;

/** What a `follow=tickets` stream carries. */
export type TicketRecord = { producerId: string; seq: number; tsMs: number } & (
  { kind: 'ticket'; data: Ticket } | { kind: 'ticket-removed'; data: { id: string } }
);

const ticket = field.id.describe("The ticket's id or key");
const title = field.text.describe('One line on the work');

const hold = field.note;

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

function advice({ code }: BoardcastError): string | undefined {
  if (code !== 'claim_conflict') return undefined;
  return 'Call tickets_take without `ticket` to get one that is ready.';
}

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
    tool: { core: true, unlisted: ['person'], advice },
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
    tool: false,
  }),
  'tickets/update': write('journal', {
    description: 'Change a ticket. Status doing takes it; done releases its claim.',
    input: {
      ticket,
      ...asSeen,
      force: z
        .boolean()
        .optional()
        .describe("Move another agent's ticket, or finish one that has not landed"),
      title: title.optional(),
      ...details,
      assignee: field.agent.nullable().optional().describe('Who has it; null for nobody'),
      progress: Progress.nullable().optional().describe('A share from 0 to 1, or a few words'),
      abandonedBy: z.null().optional().describe('Null takes the mark off an abandoned ticket'),
      reason: field.note.optional().describe('With status todo: why, for whoever takes it next'),
      interrupted: z.boolean().optional().describe('With status todo: it was no failed attempt'),
      person,
    },
    output: { ticket: Ticket, claim: Claim.optional(), unknownNames },
    tool: {
      core: true,
      overwrites: true,
      unlisted: ['ifAssignee', 'abandonedBy', 'interrupted', 'person'],
      advice,
    },
  }),
  'tickets/take': write('journal', {
    description: 'Take a ticket and claim its paths. By default the next ready one, yours first.',
    input: {
      ticket: ticket.optional(),
      ttlSeconds: field.ttlSeconds.default(TIMES.leaseSeconds),
      label,
      waitSeconds: field.waitSeconds.default(0).describe('Wait this long for a ready one'),
      ...holding,
    },
    output: {
      ticket: Ticket.nullable(),
      claim: Claim.optional(),
      handover: Handover.optional().describe('What its last holder left with it'),
      reviews: z.array(Review).optional().describe('The newest verdicts on its earlier work'),
      landing: Landing.optional().describe('The landing with which it came back'),
      buildsOn: z
        .array(z.object({ ticket: z.string(), commit: z.string() }))
        .optional()
        .describe('The landed work that it depends on'),
      warning: z
        .string()
        .optional()
        .describe('From a command or the bridge: the branch lacks some'),
      ...comments,
      toCome: z
        .boolean()
        .optional()
        .describe('With no ticket: whether work under way may still make one ready'),
    },
    tool: { core: true, unlisted: ['lease', 'person'], advice },
    command: { argument: 'ticket', failsAs: ({ ticket }) => (ticket ? undefined : 'not_found') },
  }),
  'tickets/record': write('journal', {
    description: "Say where your ticket's work lies. The hook, the bridge and the commands do.",
    input: { ticket, work: Unlanded.nullable().describe('null if git has none') },
    output: { ticket: Ticket },
    tool: false,
  }),
  'tickets/settle': write('journal', {
    description: "Say that a ticket's commit was seen on main, which finishes it.",
    input: {
      ticket,
      commit: field.commit.describe('That of its work'),
      landedAs: field.commit.describe('The commit of main that has it'),
    },
    output: { ticket: Ticket },
    tool: false,
  }),
  'tickets/remove': write('journal', {
    description: 'Remove a ticket, with its claim and every dependency on it.',
    input: {
      ticket,
      ...asSeen,
      force: z.boolean().optional().describe('Remove a ticket that another agent has begun'),
    },
    output: {},
    tool: false,
  }),
  'tickets/list': read('journal', {
    description: 'List tickets, oldest first.',
    input: {
      ticket: ticket.optional(),
      status: Status.optional().describe('Only this column'),
      assignee: field.agent.optional().describe("Only this agent's"),
      label,
      ready: z.boolean().optional().describe('Only those that anyone could take now'),
      unlanded: z
        .boolean()
        .optional()
        .describe('Only unfinished ones with work that is not on main'),
      ...field.paging,
    },
    output: { tickets: z.array(Ticket), next },
    tool: { core: true, unlisted: ['unlanded'] },
    command: { argument: 'ticket' },
  }),
  'history/list': read('journal', {
    description: 'List who changed what of the tickets, with the old values, oldest first.',
    input: { ticket: ticket.optional(), ...field.paging },
    output: { changes: z.array(TicketChange), next },
    tool: false,
  }),
};
