import { check } from '../protocol/check.js';
import { invalid } from '../protocol/errors.js';
import { type Follow, FollowChoice, FOLLOWS } from '../protocol/follow.js';
import { idOf, numberOf, positionOf, ROOT } from '../protocol/position.js';
import { WHOLE_SERVER } from '../protocol/projects.js';
import type { Opening } from './fan-out/fan-out.js';
import type { Neighbours } from './neighbours.js';

export function checkFollow(parameters: Record<string, unknown>): Follow {
  const { follow } = check(FollowChoice, parameters);
  const { after } = parameters;
  // `stream.ready` gives every cursor as text, so a subscription may hand an offset back as text.
  const offset = follow !== 'blackboard' && typeof after === 'string' ? numberOf(after) : undefined;
  return check(
    FOLLOWS[follow],
    offset === undefined ? parameters : { ...parameters, after: offset },
  );
}

/** Finds the stream that some parameters ask for. A refusal comes before anything is sent. */
export async function openingFor(follow: Follow, { journal }: Neighbours): Promise<Opening> {
  const { project } = follow;
  switch (follow.follow) {
    case 'blackboard': {
      const { after, epoch = '', lastEventId } = follow;
      const frames = follow.frames.split(',');
      const state =
        (['snapshot', 'patch'] as const).find((kind) => frames.includes(kind)) ?? 'none';
      return {
        topic: { follow: 'blackboard', project, state, signals: frames.includes('signals') },
        position: lastEventId || (after === undefined ? undefined : idOf(epoch, after)),
      };
    }
    case 'tickets':
      return { topic: { follow: 'tickets', project }, position: undefined };
    case 'runtime':
    case 'projects':
      return { topic: { follow: follow.follow, project: WHOLE_SERVER }, position: undefined };
    case 'events':
    case 'graph-events': {
      const { after, epoch, consumer, kinds, lastEventId } = follow;
      const log = follow.follow === 'events' ? ROOT : follow.graph;
      const wish = lastEventId ? wishOf(lastEventId) : { after, epoch, consumer };
      const start = await journal.locate({ project, log }, wish);
      return {
        topic: { follow: 'events', project, log, kinds },
        position: idOf(start.epoch, start.offset),
      };
    }
  }
}

function wishOf(id: string): { after: number; epoch: string } {
  const { epoch, cursor } = positionOf(id);
  const after = numberOf(cursor);
  if (after === undefined || epoch === '') throw invalid('lastEventId', 'is not an id of the feed');
  return { after, epoch };
}
