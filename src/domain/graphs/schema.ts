import { z } from 'zod';
import * as field from '../../protocol/fields.js';
import { LIMITS } from '../../protocol/limits.js';
import { ROOT } from '../../protocol/position.js';
import { commit, next, read, write } from '../../protocol/operations/define.js';
import { committing, consumer, consumerListing, listing } from '../../protocol/operations/feed.js';

export const Entity = z.object({
  id: z.string(),
  attributes: field.jsonObject,
  refs: z.record(z.string(), field.strings),
});
export type Entity = z.infer<typeof Entity>;

export interface Edge {
  entity: string;
  attribute: string;
  ref: string;
}

const anyGraph = field.name.describe(`A registered graph, or ${ROOT}`);

export const namedGraph = field.name
  .refine((name) => !name.includes('*'), 'must name exactly one graph, with no wildcard')
  .refine((name) => name !== ROOT, "must be a named graph; the root graph's events are in /events")
  .describe('A named graph');

const entity = field.nameUpTo(LIMITS.pathBytes);

const facts = field
  .arrayOf(
    z
      .strictObject({
        entity,
        attribute: field.name,
        value: z.unknown().optional(),
        ref: entity.optional(),
      })
      .refine(
        ({ value, ref }) => (value === undefined) !== (ref === undefined),
        'must have either a value or a ref',
      ),
  )
  .default([]);

// Named graphs have operations of their own, not a parameter on the root's: a build that doesn't
// know them answers 404, where it might ignore a parameter and move the root's cursor.
export const GRAPH_OPERATIONS = {
  'graphs/register': write('journal', {
    description: 'Create a named graph, with an event log of its own.',
    input: { graph: namedGraph },
    output: { graph: z.object({ id: z.string() }) },
  }),
  'graphs/write': write('journal', {
    description: 'Leave facts for other agents, in one transaction. Retractions come first.',
    input: {
      graph: anyGraph,
      assert: facts.describe('Each {entity, attribute, value} or {entity, attribute, ref}'),
      retract: facts.describe('Facts to take back, in the same form'),
    },
    output: {
      offsets: z.array(z.number()).describe("In the graph's log; none if nothing changed"),
    },
    tool: { overwrites: true },
  }),
  'graphs/list': read('journal', {
    description: 'List the named graphs.',
    input: field.paging,
    output: { graphs: z.array(z.object({ id: z.string() })), next },
  }),
  'entities/list': read('journal', {
    description: "Read one of a graph's entities, or a page of them.",
    input: {
      graph: anyGraph,
      entity: entity.optional().describe('Only this one'),
      limit: field.pageSize,
      after: entity.optional().describe('The `next` of the page before'),
    },
    output: { entities: z.array(Entity), next },
  }),
  'graph-events/list': read('journal', {
    description: "Read a page of a named graph's events, in order.",
    input: { graph: namedGraph, ...listing.input },
    output: listing.output,
  }),
  'graph-events/commit': commit('journal', {
    description: "Record how far a consumer has read a named graph's events.",
    input: { graph: namedGraph, ...committing.input },
    output: committing.output,
    tool: { unlisted: ['consumer_id'] },
  }),
  'graph-consumers/list': read('journal', {
    description: "List the consumers of a named graph's events.",
    input: { graph: namedGraph, ...consumerListing.input },
    output: consumerListing.output,
    tool: false,
  }),
  'graph-consumers/remove': write('journal', {
    description: "Forget a consumer of a named graph's events.",
    input: { graph: namedGraph, consumer },
    output: {},
    tool: false,
  }),
};
