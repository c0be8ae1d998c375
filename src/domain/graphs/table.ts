import { getOrCreate } from '../../common/collections.js';
import { objectOf } from '../../common/json-text.js';
import { sizeOf } from '../../common/sizes.js';
import type { Entity, FeedEvent } from '../../protocol/rows.js';
import { compareText } from '../../protocol/text.js';
import { Table, type UndoLog } from '../../journal/table.js';
import type { Row } from '../../journal/views.js';
import { type Edge, entityOf, hasMembers, isEmpty, refsOf } from './draft.js';

declare module '../../journal/project.js' {
  interface Log {
    entities: Entities;
  }
}

const BYTES = { entity: 300, refs: 400, ref: 40 };

/** Its edges change in place, so that one more costs the same however many it has. */
export class KeptEntity {
  readonly id: string;
  bytes: number;
  readonly #attributes: Entity['attributes'];
  readonly #hasAttributes: boolean;
  #refs: Map<string, Set<string>> | undefined;

  constructor(entity: Entity) {
    const { id, attributes } = entity;
    this.id = id;
    this.#attributes = attributes;
    this.#hasAttributes = hasMembers(attributes);
    this.bytes = BYTES.entity + sizeOf(id) + sizeOf(attributes);
    for (const [attribute, ids] of refsOf(entity)) {
      for (const ref of ids) this.add({ attribute, ref });
    }
  }

  get isEmpty(): boolean {
    return !this.#hasAttributes && !this.#refs?.size;
  }

  has({ attribute, ref }: Omit<Edge, 'entity'>): boolean {
    return this.#refs?.get(attribute)?.has(ref) ?? false;
  }

  add({ attribute, ref }: Omit<Edge, 'entity'>): void {
    const ids = getOrCreate((this.#refs ??= new Map()), attribute, () => new Set<string>());
    if (ids.size === 0) this.bytes += BYTES.refs + sizeOf(attribute);
    ids.add(ref);
    this.bytes += BYTES.ref + sizeOf(ref);
  }

  delete({ attribute, ref }: Omit<Edge, 'entity'>): void {
    const ids = this.#refs?.get(attribute);
    if (!ids?.delete(ref)) return;
    this.bytes -= BYTES.ref + sizeOf(ref);
    if (ids.size > 0) return;
    this.#refs?.delete(attribute);
    this.bytes -= BYTES.refs + sizeOf(attribute);
  }

  /** As it is shown and stored. */
  toJSON(): Entity {
    return entityOf(this.id, this.#attributes, this.#refs ?? []);
  }
}

/** An entity is its facts, so it is gone with the last of them. */
export class Entities extends Table<KeptEntity> {
  readonly name = 'entities';
  protected readonly noun = 'entity';

  constructor(undo: UndoLog) {
    super(undo, compareText);
  }

  override restore(row: Row): void {
    super.restore(new KeptEntity(row as Entity));
  }

  protected fold({ kind, data }: FeedEvent): void {
    if (kind === 'entity.added' || kind === 'entity.updated') this.#keep(data as Entity);
    else if (kind === 'edge.added') this.#addEdge(data as Edge);
    else if (kind === 'edge.retracted') this.#retractEdge(data as Edge);
  }

  protected override weigh({ bytes }: KeptEntity): number {
    return bytes;
  }

  #keep(entity: Entity): void {
    this.set(entity.id, isEmpty(entity) ? undefined : new KeptEntity(entity));
  }

  #addEdge(edge: Edge): void {
    const { entity: id, attribute, ref } = edge;
    const known = this.get(id);
    if (!known) return this.#keep({ id, attributes: {}, refs: objectOf([[attribute, [ref]]]) });
    // An entity event of the same transaction may already have shown this edge.
    if (known.has(edge)) return;
    const { bytes } = known;
    known.add(edge);
    this.changed(id, known.bytes - bytes, () => known.delete(edge));
  }

  #retractEdge(edge: Edge): void {
    const known = this.get(edge.entity);
    if (!known?.has(edge)) return;
    const { id, bytes } = known;
    known.delete(edge);
    this.changed(id, known.bytes - bytes, () => known.add(edge));
    if (known.isEmpty) this.set(id, undefined);
  }
}
