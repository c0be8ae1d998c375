import { getOrCreate } from '../../common/collections.js';
import { isSameJson } from '../../common/json-text.js';
import { atLimit } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { ROOT } from '../../protocol/position.js';
import type { Entity } from '../../protocol/rows.js';
import { type Command, type NewEvent, type Query, rowEvent } from '../../journal/decision.js';
import { pageOf, pageOfList } from '../../journal/paging.js';
import type { Rules } from '../../journal/rules.js';
import { type Edge, edgesBeyond, EntityDraft, type Fact, isEmpty } from './draft.js';
import { Entities, type KeptEntity } from './table.js';

/** What one write says of one entity. */
interface Change {
  retract: Fact[];
  assert: Fact[];
}

const registerGraph: Command<'graphs/register'> = (project, { graph: id }) => {
  const answer = { graph: { id } };
  const names = project.logNames;
  if (names.includes(id)) return { answer };
  if (names.length >= LIMITS.graphsPerProject) {
    throw atLimit('graphs in one project', LIMITS.graphsPerProject);
  }
  const { offset, tx } = project.keptLog(id).head;
  return { answer, records: [{ type: 'graph', log: id, head: { offset, tx } }] };
};

const writeGraph: Command<'graphs/write'> = function* (project, { agent, graph, assert, retract }) {
  const { entities, head } = project.log(graph);
  const changes = new Map<string, Change>();
  const changeOf = (id: string): Change =>
    getOrCreate(changes, id, () => ({ retract: [], assert: [] }));
  for (const fact of retract) changeOf(fact.entity).retract.push(fact);
  for (const fact of assert) changeOf(fact.entity).assert.push(fact);

  const eventsOf = (id: string, change: Change): NewEvent[] => {
    const known = entities.get(id);
    const areEdgesAll = [...change.retract, ...change.assert].every(({ ref }) => ref !== undefined);
    if (graph === ROOT && known && areEdgesAll) return edgeEventsOf(known, change, agent);
    const before = known?.toJSON() ?? { id, attributes: {}, refs: {} };
    return (graph === ROOT ? rootEvents : namedEvents)(before, changed(before, change), agent);
  };
  const events: NewEvent[] = [];
  for (const [id, change] of changes) {
    for (const event of eventsOf(id, change)) events.push(event);
    yield;
  }
  const added = events.filter(({ kind }) => kind === 'entity.added').length;
  if (entities.size + added > LIMITS.entitiesPerGraph) {
    throw atLimit('entities in one graph', LIMITS.entitiesPerGraph);
  }
  const offsets = events.map((_event, index) => head.offset + 1 + index);
  return { answer: { offsets }, events, log: graph };
};

const listGraphs: Query<'graphs/list'> = (project, paging) => {
  const { rows, next } = pageOfList(
    project.logNames.map((id) => ({ id })),
    paging,
  );
  return { graphs: rows, next };
};

const listEntities: Query<'entities/list'> = (project, { graph, entity: id, ...paging }) => {
  const { rows, next } = pageOf(project.log(graph).entities, { ...paging, id });
  return { entities: rows.map((row) => row.toJSON()), next };
};

function namedEvents(before: Entity, after: Entity, agent: string): NewEvent[] {
  if (isSameJson(before.attributes, after.attributes) && isSameJson(before.refs, after.refs))
    return [];
  return [rowEvent(isEmpty(before) ? 'entity.added' : 'entity.updated', agent, after)];
}

/** In the root log an edge is an event of its own, and alone it doesn't count as an update. */
function rootEvents(before: Entity, after: Entity, agent: string): NewEvent[] {
  const areEdgesAll = !isEmpty(before) && isSameJson(before.attributes, after.attributes);
  return [
    ...(areEdgesAll ? [] : namedEvents(before, after, agent)),
    ...edgeEvents(before, after, agent),
  ];
}

/** Looks only at the edges that the change names. */
function edgeEventsOf(known: KeptEntity, change: Change, agent: string): NewEvent[] {
  const named = new EntityDraft(known.id, undefined);
  for (const fact of [...change.retract, ...change.assert]) {
    if (known.has(fact as Edge)) named.assert(fact);
  }
  const before = named.entity;
  return edgeEvents(before, changed(before, change), agent);
}

function edgeEvents(before: Entity, after: Entity, agent: string): NewEvent[] {
  const beyond = (kind: string, entity: Entity, other: Entity): NewEvent[] =>
    edgesBeyond(entity, other).map((data) => ({ kind, agent, subject: entity.id, data }));
  return [...beyond('edge.retracted', before, after), ...beyond('edge.added', after, before)];
}

function changed(before: Entity, { retract, assert }: Change): Entity {
  const draft = new EntityDraft(before.id, before);
  for (const fact of retract) draft.retract(fact);
  for (const fact of assert) draft.assert(fact);
  return draft.entity;
}

export const GRAPHS: Rules = {
  logTables: (undo) => ({ entities: new Entities(undo) }),
  commands: { 'graphs/register': registerGraph, 'graphs/write': writeGraph },
  queries: { 'graphs/list': listGraphs, 'entities/list': listEntities },
};
