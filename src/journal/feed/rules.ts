// The operations on a log itself.
import { atLimit, invalid, notFound } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { ROOT } from '../../protocol/position.js';
import { REMOVAL } from '../../protocol/signals.js';
import type { Command, Query } from '../decision.js';
import { pageOfList } from '../paging.js';
import type { Log, Project } from '../project.js';
import type { Rules } from '../rules.js';
import { requireEpoch, requireWritten } from './reading.js';

type Prefix = '' | 'graph-';

const appendEvents: Command<'events/append'> = ({ root }, { agent, events }) => ({
  answer: { offsets: events.map((_event, index) => root.head.offset + 1 + index) },
  events: events.map((event) => ({
    ...event,
    agent,
    to: typeof event.to === 'string' ? [event.to] : event.to,
  })),
});

export const removeProject: Command<'projects/remove'> = (project, { agent }) => ({
  answer: {},
  events: project.exists ? [{ kind: REMOVAL.kind, agent, subject: project.name }] : [],
  isCleanup: true,
});

const commitConsumer: Command<`${Prefix}events/commit`> = (project, input, { epoch }) => {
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

const removeConsumer: Command<`${Prefix}consumers/remove`> = (project, input) => {
  const { consumer } = input;
  const log = logOf(project, input);
  if (!log.consumers.has(consumer)) throw notFound('consumer', consumer);
  return {
    answer: {},
    records: [{ type: 'consumer', log: log.id.log, consumer }],
    isCleanup: true,
  };
};

const listConsumers: Query<`${Prefix}consumers/list`> = (project, input) => {
  const log = logOf(project, input);
  const all = Array.from(log.consumers, ([id, offset]) => ({
    id,
    offset,
    lag: log.head.offset - offset,
  }));
  const { rows, next } = pageOfList(all, input);
  return { consumers: rows, next };
};

/** Only the operations on a named log have a `graph`: the root's schemas refuse it. */
function logOf(project: Project, { graph = ROOT }: { project: string; graph?: string }): Log {
  return project.log(graph);
}

export const LOGS: Rules = {
  commands: {
    'events/append': appendEvents,
    'events/commit': commitConsumer,
    'consumers/remove': removeConsumer,
    'graph-events/commit': commitConsumer,
    'graph-consumers/remove': removeConsumer,
  },
  queries: { 'consumers/list': listConsumers, 'graph-consumers/list': listConsumers },
  signals: { [REMOVAL.kind]: () => REMOVAL.summary },
};
