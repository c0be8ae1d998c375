import { getOrCreate } from '../../common/collections.js';
import { isSameJson, membersOf, objectOf, opened, stringify } from '../../common/json-text.js';
import type { Entity } from '../../protocol/rows.js';

export interface Fact {
  entity: string;
  attribute: string;
  value?: unknown;
  ref?: string | undefined;
}

export type Edge = Omit<Fact, 'value'> & { ref: string };

/** An entity while facts are added to it. Maps, since an attribute may be named `__proto__`. */
export class EntityDraft {
  readonly #id: string;
  readonly #attributes: Map<string, unknown>;
  readonly #refs: Map<string, Set<string>>;

  constructor(id: string, from: Entity | undefined) {
    this.#id = id;
    this.#attributes = membersOf(from?.attributes);
    const refs = from ? refsOf(from) : [];
    this.#refs = new Map(refs.map(([attribute, ids]) => [attribute, new Set(ids)]));
  }

  get entity(): Entity {
    return entityOf(this.#id, objectOf(this.#attributes), this.#refs);
  }

  assert({ attribute, value, ref }: Fact): void {
    if (ref === undefined) this.#attributes.set(attribute, value);
    else getOrCreate(this.#refs, attribute, () => new Set<string>()).add(ref);
  }

  /** A value that has been replaced in the meantime is left alone. */
  retract({ attribute, value, ref }: Fact): void {
    if (ref !== undefined) this.#refs.get(attribute)?.delete(ref);
    else if (isSameJson(this.#attributes.get(attribute), value)) {
      this.#attributes.delete(attribute);
    }
  }
}

export function isEmpty({ attributes, refs }: Entity): boolean {
  return !hasMembers(attributes) && !hasMembers(refs);
}

export function hasMembers(object: object): boolean {
  return stringify(object) !== '{}';
}

export function refsOf({ refs }: Entity): [attribute: string, ids: string[]][] {
  return Object.entries(opened(refs));
}

export function entityOf(
  id: string,
  attributes: Entity['attributes'],
  refs: Iterable<[attribute: string, ids: Set<string>]>,
): Entity {
  const filled = [...refs].filter(([, ids]) => ids.size > 0);
  const sorted = filled.map(([attribute, ids]) => [attribute, [...ids].sort()] as const);
  return { id, attributes, refs: objectOf(sorted) };
}

/** The edges that `entity` has and `other` lacks. */
export function edgesBeyond(entity: Entity, other: Entity): Edge[] {
  const others = new Map(refsOf(other));
  return refsOf(entity).flatMap(([attribute, ids]) => {
    const shared = new Set(others.get(attribute));
    return ids
      .filter((ref) => !shared.has(ref))
      .map((ref) => ({ entity: entity.id, attribute, ref }));
  });
}
