import { z } from 'zod';
import { check } from './check.js';
import { fieldsOf } from './describe.js';
import { invalid } from './errors.js';
import * as field from './fields.js';
import { WHOLE_SERVER } from './names.js';
import { brief } from './operations/board.js';
import { feedPosition } from './operations/feed.js';
import { namedGraph } from '../domain/graphs/schema.js';
import { idOf, numberOf, positionOf, ROOT } from './position.js';
import { valueFromText } from './query.js';

const FRAME_SETS = /^((snapshot|patch)(,signals)?|signals(,(snapshot|patch))?)$/;

const lastEventId = z.string().optional().describe('Overrides `after` and `epoch`');

/** Where a stream begins: at a position of its own, or where the journal finds `start` to be. */
interface Opened<Followed> {
  /** What the builder makes. Equal topics get equal bytes, and `follow` picks the producer. */
  topic: Followed;
  position?: string | undefined;
  start?: { after?: number; epoch?: string; consumer?: string };
}

type Schema<Name extends string, Shape extends z.ZodRawShape> = z.ZodObject<
  { follow: z.ZodLiteral<Name>; project: typeof field.project } & Shape & {
      lastEventId: typeof lastEventId;
    },
  z.core.$strict
>;

function stream<Name extends string, Shape extends z.ZodRawShape, const Followed>(
  name: Name,
  shape: Shape,
  open: (given: z.output<Schema<Name, Shape>>) => Opened<Followed>,
): { parameters: Schema<Name, Shape>; open: typeof open } {
  const follow = z.literal(name);
  const parameters = z.strictObject({ follow, project: field.project, ...shape, lastEventId });
  return { parameters, open };
}

/** What can be followed. One whose topic is of the `WHOLE_SERVER` needs a token for all projects. */
export const STREAMS = {
  blackboard: stream(
    'blackboard',
    {
      frames: z
        .string()
        .regex(FRAME_SETS, 'must be a comma list of snapshot or patch, and signals')
        .default('snapshot,signals'),
      brief,
      after: z.string().optional().describe('The cursor to resume after'),
      epoch: z.string().optional().describe('The epoch that came with the cursor'),
    },
    ({ follow, project, frames, brief, after, epoch = '', lastEventId }) => {
      const state = (['snapshot', 'patch'] as const).find((it) => frames.includes(it)) ?? 'none';
      const form = brief || state === 'none' ? 'brief' : 'full';
      return {
        topic: { follow, project, state, form, signals: frames.includes('signals') },
        position: lastEventId || (after === undefined ? undefined : idOf(epoch, after)),
      };
    },
  ),
  tickets: stream('tickets', {}, ({ follow, project }) => ({ topic: { follow, project } })),
  events: stream('events', feedPosition, (given) => openFeed(ROOT, given)),
  'graph-events': stream('graph-events', { graph: namedGraph, ...feedPosition }, (given) =>
    openFeed(given.graph, given),
  ),
  projects: stream('projects', {}, ({ follow }) => ({ topic: { follow, project: WHOLE_SERVER } })),
  runtime: stream('runtime', {}, ({ follow }) => ({ topic: { follow, project: WHOLE_SERVER } })),
};

function openFeed(
  log: string,
  given: Omit<z.output<Schema<string, typeof feedPosition>>, 'follow'>,
): Opened<{ follow: 'events'; project: string; log: string; kinds: string | undefined }> {
  const { project, after, epoch, consumer, kinds, lastEventId } = given;
  const topic = { follow: 'events', project, log, kinds } as const;
  if (!lastEventId) return { topic, start: { after, epoch, consumer } };
  const last = positionOf(lastEventId);
  const offset = numberOf(last.cursor);
  if (offset === undefined || !last.epoch) throw invalid('lastEventId', 'is not an id of the feed');
  return { topic, start: { after: offset, epoch: last.epoch } };
}

type Streams = typeof STREAMS;
export type FollowName = keyof Streams;
export type FollowInput = z.input<Streams[FollowName]['parameters']>;
export type Topic = ReturnType<Streams[FollowName]['open']>['topic'];
export type TopicOf<Name extends Topic['follow']> = Extract<Topic, { follow: Name }>;

export const FollowChoice = z.object({ follow: z.enum(Object.keys(STREAMS) as FollowName[]) });

/** Checks a subscription's parameters, and says what they ask for. */
export function openStream(given: Record<string, unknown>): Opened<Topic> {
  const { parameters, open } = STREAMS[check(FollowChoice, given).follow];
  // `stream.ready` gives every cursor as text, so a subscription may hand an offset back as text.
  const types = fieldsOf(parameters).find(({ name }) => name === 'after')?.types ?? [];
  const after = typeof given.after === 'string' ? { after: valueFromText(types, given.after) } : {};
  return open(check(parameters, { ...given, ...after }) as never);
}

export const EncodingChoice = z.strictObject({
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
