import { atLimit, invalid, notFound } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { ROOT } from '../../protocol/position.js';
import type { Command, Query } from '../decision.js';
import type { LogState } from '../log-state.js';
import { pageOfList } from '../paging.js';
import type { Project } from '../project.js';
import { requireEpoch, requireWritten } from './reading.js';

type Log = '' | 'graph-';

export const commitConsumer: Command<`${Log}events/commit`> = (project, input, { epoch }) => {
  const { offset, consumer_id: alias, consumer = alias } = input;
  if (consumer === undefined) throw invalid('consumer', 'is required');
  if (alias !== undefined && alias !== consumer)
    throw invalid('consumer_id', 'differs from consumer');
  const log = logOf(project, input);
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

export const removeConsumer: Command<`${Log}consumers/remove`> = (project, input) => {
  const { consumer } = input;
  const log = logOf(project, input);
  if (!log.consumers.has(consumer)) throw notFound('consumer', consumer);
  return { answer: {}, records: [{ type: 'consumer', log: log.id.log, consumer }] };
};

export const listConsumers: Query<`${Log}consumers/list`> = (project, input) => {
  const log = logOf(project, input);
  const all = Array.from(log.consumers, ([id, offset]) => ({
    id,
    offset,
    lag: log.head.offset - offset,
  }));
  const { rows, next } = pageOfList(all, input);
  return { consumers: rows, next };
};

/** Only the operations on a named graph have a `graph`: the root's schemas refuse it. */
function logOf(project: Project, { graph = ROOT }: { project: string; graph?: string }): LogState {
  return project.log(graph);
}
