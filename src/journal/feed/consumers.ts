import { byId } from '../../protocol/blackboard.js';
import { atLimit, invalid, notFound } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import type { Command, Query } from '../decision.js';
import { requireEpoch, requireWritten } from './positions.js';

export const commitConsumer: Command<'events/commit'> = (project, input, { epoch }) => {
  const { offset, consumer_id: alias, consumer = alias } = input;
  if (consumer === undefined) throw invalid('consumer', 'is required');
  if (alias !== undefined && alias !== consumer)
    throw invalid('consumer_id', 'differs from consumer');
  const log = project.root;
  requireEpoch(epoch, input.epoch);
  requireWritten(log, offset);
  if (!log.consumers.has(consumer) && log.consumers.size >= LIMITS.consumersPerLog) {
    throw atLimit('consumers of one log', LIMITS.consumersPerLog);
  }
  return {
    answer: { epoch, consumer, offset },
    records: [{ type: 'consumer', log: log.id.log, consumer, offset }],
  };
};

export const removeConsumer: Command<'consumers/remove'> = (project, { consumer }) => {
  const log = project.root;
  if (!log.consumers.has(consumer)) throw notFound('consumer', consumer);
  return { answer: {}, records: [{ type: 'consumer', log: log.id.log, consumer }] };
};

export const listConsumers: Query<'consumers/list'> = (project, { after = '', limit }) => {
  const log = project.root;
  const all = Array.from(log.consumers, ([id, offset]) => ({
    id,
    offset,
    lag: log.head.offset - offset,
  }));
  const rest = all.filter(({ id }) => id > after).sort(byId);
  const consumers = rest.slice(0, limit);
  return { consumers, next: rest.length > limit ? consumers.at(-1)?.id : undefined };
};
