import { z } from 'zod';
import * as field from './fields.js';
import { feedPosition } from './operations/feed.js';
import { namedGraph } from './operations/graphs.js';

const FRAME_SETS = /^((snapshot|patch)(,signals)?|signals(,(snapshot|patch))?)$/;

const lastEventId = z.string().optional().describe('Overrides `after` and `epoch`');

/** What can be followed, with the parameters of each stream. */
export const FOLLOWS = {
  blackboard: z.strictObject({
    follow: z.literal('blackboard'),
    project: field.project,
    frames: z
      .string()
      .regex(FRAME_SETS, 'must be a comma list of snapshot or patch, and signals')
      .default('snapshot,signals'),
    after: z.string().optional().describe('The cursor to resume after'),
    epoch: z.string().optional().describe('The epoch that came with the cursor'),
    lastEventId,
  }),
  tickets: z.strictObject({ follow: z.literal('tickets'), project: field.project, lastEventId }),
  events: z.strictObject({
    follow: z.literal('events'),
    project: field.project,
    ...feedPosition,
    lastEventId,
  }),
  'graph-events': z.strictObject({
    follow: z.literal('graph-events'),
    project: field.project,
    graph: namedGraph,
    ...feedPosition,
    lastEventId,
  }),
  projects: z.strictObject({ follow: z.literal('projects'), project: field.project, lastEventId }),
  runtime: z.strictObject({ follow: z.literal('runtime'), project: field.project, lastEventId }),
};

export type FollowName = keyof typeof FOLLOWS;
export type FollowInput = z.input<(typeof FOLLOWS)[FollowName]>;
export type Follow = z.output<(typeof FOLLOWS)[FollowName]>;

export const FollowChoice = z.object({ follow: z.enum(Object.keys(FOLLOWS) as FollowName[]) });

export const Encoding = z.strictObject({
  encoding: z.enum(['msgpack', 'json']).default('msgpack'),
});

const CallId = z.union([z.string().max(200), z.number()]);

/** What a client sends on `/feed/ws`. A subscription's other fields are its stream's parameters. */
export const SOCKET_OPS = {
  subscribe: z.object({ sub: field.name }),
  unsubscribe: z.strictObject({ op: z.string(), sub: field.name }),
  call: z.strictObject({
    op: z.string(),
    call: CallId,
    name: z.string(),
  }),
};
