import { z } from 'zod';
import type { BoardcastError } from '../errors.js';
import * as field from '../fields.js';
import { LIMITS } from '../limits.js';
import { commit, next, read, write } from './define.js';

export const FeedEvent = z.object({
  offset: z.number(),
  tx: z.number(),
  tsMs: z.number(),
  kind: z.string(),
  agent: z.string().optional(),
  subject: z.string().optional(),
  data: z.unknown().optional(),
  summary: z.string().optional(),
  to: field.strings.optional().describe('The agents that it concerns'),
  inbox: z.boolean().optional().describe('Its server keeps inboxes'),
  changed: field.strings.optional().describe('On ticket.updated, the fields that changed'),
});
export type FeedEvent = z.infer<typeof FeedEvent>;

const epoch = z.string().optional().describe('Refuse unless the store still has this epoch');
export const consumer = field.name.describe('The name that a reader commits under');

export const feedPosition = {
  after: field.offset.optional().describe('The offset to read on from'),
  consumer: consumer.optional().describe("Without `after`, read on from this consumer's commit"),
  kinds: field.kinds.optional(),
  epoch,
};

export const listing = {
  input: { ...feedPosition, limit: field.pageSize.describe('Events in a page') },
  output: {
    epoch: z.string(),
    events: z.array(FeedEvent),
    lastOffset: z.number().describe('The next `after`'),
    lag: z.number().describe('How many events come after `lastOffset`'),
  },
};

export const committing = {
  input: {
    consumer: consumer.optional(),
    consumer_id: consumer.optional().describe('Another name for `consumer`'),
    offset: field.offset.describe('Everything through this offset has been handled'),
    epoch,
  },
  output: { epoch: z.string(), consumer: z.string(), offset: z.number() },
};

export const consumerListing = {
  input: field.paging,
  output: {
    consumers: z.array(z.object({ id: z.string(), offset: z.number(), lag: z.number() })),
    next,
  },
};

function advice({ details }: BoardcastError): string | undefined {
  if (details?.field !== 'graph') return undefined;
  return 'This tool is for the root log. A named graph has graph-events_list and graph-events_commit.';
}

export const FEED_OPERATIONS = {
  'events/list': read('journal', {
    description: 'Read a page of events, in order.',
    ...listing,
    tool: { advice },
  }),
  'events/commit': commit('journal', {
    description: 'Record how far a consumer has read.',
    ...committing,
    tool: { unlisted: ['consumer_id'], advice },
  }),
  'consumers/list': read('journal', {
    description: 'List the consumers. Events above the lowest commit are never pruned.',
    ...consumerListing,
    tool: false,
  }),
  'consumers/remove': write('journal', {
    description: 'Forget a consumer, so that it no longer holds events back from pruning.',
    input: { consumer },
    output: {},
    tool: false,
  }),
};

const appEvent = z.strictObject({
  kind: field.name.regex(/^app\.[^\s,*]+$/, 'must be app.SOMETHING; all other kinds are reserved'),
  data: z.unknown().optional(),
  subject: z.string().optional(),
  summary: field.text.optional().describe('Makes the event a signal too'),
  to: z
    .union([field.agent, field.listOf(field.agent, LIMITS.pathsPerClaim)])
    .optional()
    .describe('The agents that the signal waits for'),
});

export const EVENT_OPERATIONS = {
  'events/append': write('journal', {
    description: 'Append events of your own to the log, all or none.',
    input: { events: field.arrayOf(appEvent).min(1).describe('Each with a kind that begins app.') },
    output: { offsets: z.array(z.number()) },
    tool: { advice },
  }),
};
