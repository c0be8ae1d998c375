import { isDeepStrictEqual } from 'node:util';
import { getOrCreate } from '../../common/collections.js';
import { atLimit } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { ROOT } from '../../protocol/position.js';
import type { Entity } from '../../protocol/rows.js';
import { type Command, type NewEvent, type Query, rowEvent } from '../decision.js';
import { pageOf, pageOfList } from '../paging.js';
import { edgesBeyond, EntityDraft, isEmpty } from './draft.js';

export const registerGraph: Command<'graphs/register'> = (project, { graph: id }) => {
  const answer = { graph: { id } };
  const names = project.graphNames;
  if (names.includes(id)) return { answer };
  if (names.length >= LIMITS.graphsPerProject) {
    throw atLimit('graphs in one project', LIMITS.graphsPerProject);
  }
  const { offset, tx } = project.keptLog(id).head;
  return { answer, records: [{ type: 'graph', log: id, head: { offset, tx } }] };
};

export const writeGraph: Command<'graphs/write'> = (project, { agent, graph, assert, retract }) => {
  const { entities, head } = project.log(graph);
  const drafts = new Map<string, EntityDraft>();
  const draftOf = (id: string): EntityDraft =>
    getOrCreate(drafts, id, () => new EntityDraft(id, entities.get(id)));
  for (const fact of retract) draftOf(fact.entity).retract(fact);
  for (const fact of assert) draftOf(fact.entity).assert(fact);

  const eventsOf = graph === ROOT ? rootEvents : namedEvents;
  const events = [...drafts].flatMap(([id, { entity }]) =>
    eventsOf(entities.get(id) ?? { id, attributes: {}, refs: {} }, entity, agent),
  );
  const added = events.filter(({ kind }) => kind === 'entity.added').length;
  if (entities.size + added > LIMITS.entitiesPerGraph) {
    throw atLimit('entities in one graph', LIMITS.entitiesPerGraph);
  }
  const offsets = events.map((_event, index) => head.offset + 1 + index);
  return { answer: { offsets }, events, log: graph };
};

export const listGraphs: Query<'graphs/list'> = (project, paging) => {
  const { rows, next } = pageOfList(
    project.graphNames.map((id) => ({ id })),
    paging,
  );
  return { graphs: rows, next };
};

export const listEntities: Query<'entities/list'> = (project, { graph, entity: id, ...paging }) => {
  const { rows, next } = pageOf(project.log(graph).entities, { ...paging, id });
  return { entities: rows, next };
};

function namedEvents(before: Entity, after: Entity, agent: string): NewEvent[] {
  if (isDeepStrictEqual(before, after)) return [];
  return [rowEvent(isEmpty(before) ? 'entity.added' : 'entity.updated', agent, after)];
}

/** In the root log an edge is an event of its own, and alone it doesn't count as an update. */
function rootEvents(before: Entity, after: Entity, agent: string): NewEvent[] {
  const areEdgesAll = !isEmpty(before) && isDeepStrictEqual(before.attributes, after.attributes);
  const edgeEvents = (kind: string, entity: Entity, other: Entity): NewEvent[] =>
    edgesBeyond(entity, other).map((data) => ({ kind, agent, subject: entity.id, data }));
  return [
    ...(areEdgesAll ? [] : namedEvents(before, after, agent)),
    ...edgeEvents('edge.retracted', before, after),
    ...edgeEvents('edge.added', after, before),
  ];
}
