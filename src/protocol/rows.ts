import { z } from 'zod';
import { jsonObject } from './fields.js';
import { STATUSES } from './tickets.js';

const strings = z.array(z.string());

export const Announcement = z.object({
  name: z.string().optional(),
  intent: z.string(),
  paths: strings,
  tsMs: z.number(),
});
export type Announcement = z.infer<typeof Announcement>;

export const Peer = z.object({
  id: z.string(),
  agent: z.string(),
  client: z.string(),
  address: z.string().optional(),
  presence: z.enum(['attached', 'departed']),
  idle: z.boolean(),
  announcements: z.array(Announcement),
});
export type Peer = z.infer<typeof Peer>;

export const Mode = z.enum(['exclusive', 'shared']);
export type Mode = z.infer<typeof Mode>;

const hold = { id: z.string(), agent: z.string(), paths: strings, files: strings, locks: strings };

export const Claim = z.object({
  ...hold,
  mode: Mode,
  intent: z.string().optional(),
  fence: z.number(),
  ttlSeconds: z.number(),
  expiresAtMs: z.number(),
  ticket: z.string().optional(),
});
export type Claim = z.infer<typeof Claim>;

export const Waiting = z.object({
  ...hold,
  position: z.number(),
  behind: strings.describe('The holders, and the ten nearest of those who wait ahead of it'),
});
export type Waiting = z.infer<typeof Waiting>;

/** A waiter in the brief form. The queue's order is that of the ids, oldest first. */
export const Queued = z.object({ ...hold, mode: Mode, createdAtMs: z.number().optional() });
export type Queued = z.infer<typeof Queued>;

export const Overlap = z.object({
  id: z.string(),
  agents: strings,
  paths: strings,
  approximate: z
    .boolean()
    .optional()
    .describe('Matching reached its limit, so some of the paths may not meet'),
});
export type Overlap = z.infer<typeof Overlap>;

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

export const OpenHandover = z.object({
  id: z.string(),
  agent: z.string(),
  to: z.string().optional(),
  ticket: z.string().optional(),
  createdAtMs: z.number().optional(),
  dead: z
    .enum(['removed', 'done', 'reassigned'])
    .optional()
    .describe('What has become of its ticket, if that leaves nothing to take over'),
});
export type OpenHandover = z.infer<typeof OpenHandover>;

export const Handover = OpenHandover.extend({
  note: z.string(),
  claims: strings,
  held: z
    .array(Claim.omit({ agent: true, fence: true, expiresAtMs: true, ticket: true }))
    .optional()
    .describe("Its claims other than the ticket's, for a taker who comes after they have ended"),
  state: z.enum(['open', 'taken', 'withdrawn']),
  takenBy: z.string().optional(),
});
export type Handover = z.infer<typeof Handover>;

export const Question = z.object({
  id: z.string(),
  agent: z.string(),
  to: strings,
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

export const Status = z.enum(STATUSES);
export type Status = z.infer<typeof Status>;

export const Progress = z.union([z.number(), z.string(), jsonObject]);

export const Ticket = z.object({
  id: z.string(),
  key: z.string().optional(),
  title: z.string(),
  body: z.string().optional(),
  status: Status,
  hold: z.string().optional().describe('Why it is not ready'),
  priority: z.number(),
  assignee: z.string().optional(),
  handedFrom: strings.optional().describe('Agents who handed it over and may no longer change it'),
  person: z.boolean().optional().describe('Its assignee keeps it when the claim runs out'),
  abandonedBy: z.string().optional().describe('Who had it until the claim ran out'),
  importedStatus: Status.optional().describe('What the last import said'),
  importedHold: z.string().optional().describe('The hold that the last import gave'),
  paths: strings,
  dependsOn: strings,
  progress: Progress.optional(),
  fields: jsonObject.optional(),
  version: z.number(),
  updatedAtMs: z.number(),
});
export type Ticket = z.infer<typeof Ticket>;

export const TicketChange = z.object({
  id: z.string(),
  ticket: z.string(),
  kind: z.string().describe('ticket.created, ticket.updated or ticket.removed'),
  agent: z.string().optional(),
  changed: strings.describe('The fields that an update changed'),
  before: jsonObject.optional().describe('What each of them was; null if it was not set'),
  status: Status.describe('After the change, as `assignee` is'),
  assignee: z.string().optional(),
  tsMs: z.number(),
});
export type TicketChange = z.infer<typeof TicketChange>;

export const Entity = z.object({
  id: z.string(),
  attributes: jsonObject,
  refs: z.record(z.string(), strings),
});
export type Entity = z.infer<typeof Entity>;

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
  queue: z.array(Queued).optional().describe('Only in the brief form, whose `waiting` is empty'),
});
export type Blackboard = z.infer<typeof Blackboard>;

export const Signal = z.object({
  cursor: z.string(),
  tsMs: z.number(),
  kind: z.string(),
  agent: z.string().optional(),
  to: strings.optional(),
  summary: z.string(),
  subject: z.string().optional().describe('The id of the review, handover, message or the like'),
  about: z.string().optional().describe('The message that it answers, or else its ticket'),
  note: z.string().optional().describe("The writer's words, where the summary lacks some"),
});
export type Signal = z.infer<typeof Signal>;

export const FeedEvent = z.object({
  offset: z.number(),
  tx: z.number(),
  tsMs: z.number(),
  kind: z.string(),
  agent: z.string().optional(),
  subject: z.string().optional(),
  data: z.unknown().optional(),
  summary: z.string().optional(),
  to: strings.optional().describe('The agents that it concerns'),
  inbox: z.boolean().optional().describe('Its server keeps inboxes'),
  changed: strings.optional().describe('On ticket.updated, the fields that changed'),
});
export type FeedEvent = z.infer<typeof FeedEvent>;
