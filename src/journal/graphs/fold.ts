import type { Entity, FeedEvent } from '../../protocol/rows.js';
import { compareText } from '../../protocol/text.js';
import { Fold } from '../fold.js';
import type { Trial } from '../trial.js';
import { type Edge, EntityDraft, hasEdge, isEmpty } from './draft.js';

export class Entities extends Fold<Entity> {
  readonly name = 'entities';
  protected readonly noun = 'entity';

  constructor(trial: Trial) {
    super(trial, compareText);
  }

  apply({ kind, data }: FeedEvent): void {
    if (kind === 'entity.added' || kind === 'entity.updated') this.#keep(data as Entity);
    if (kind !== 'edge.added' && kind !== 'edge.retracted') return;
    const edge = data as Edge;
    const known = this.get(edge.entity);
    // An entity event of the same transaction may already have shown this edge.
    if (hasEdge(known, edge) === (kind === 'edge.added')) return;
    const draft = new EntityDraft(edge.entity, known);
    if (kind === 'edge.added') draft.assert(edge);
    else draft.retract(edge);
    this.#keep(draft.entity);
  }

  /** An entity is its facts, so it is gone with the last of them. */
  #keep(entity: Entity): void {
    this.set(entity.id, isEmpty(entity) ? undefined : entity);
  }
}
