import { isDeepStrictEqual } from 'node:util';
import { ALL_LISTS, type BlackboardPatch } from '../protocol/blackboard.js';
import type { Message } from '../protocol/messages.js';
import { TicketReducer } from '../domain/tickets/stream.js';

/** The rows of a blackboard, or the tickets of a project, each under a key of its own. */
export type Rows = Map<string, object>;

export function rowsOfBlackboard(lists: BlackboardPatch['upsert'] = {}): Rows {
  return new Map(
    ALL_LISTS.flatMap((list) =>
      (lists[list] ?? []).map((row) => [`${list} ${row.id}`, row] as const),
    ),
  );
}

/** The board as a client would build it from its stream. A patch costs its own size. */
export class BoardCopy {
  readonly #tickets = new TicketReducer();
  #rows: Rows = new Map();

  take(message: Message): void {
    this.#tickets.apply(message);
    if (message.event === 'blackboard.snapshot')
      this.#rows = rowsOfBlackboard(message.data.blackboard);
    if (message.event !== 'blackboard.patch') return;
    const { remove, upsert } = message.data;
    for (const list of ALL_LISTS)
      for (const id of remove?.[list] ?? []) this.#rows.delete(`${list} ${id}`);
    for (const [key, row] of rowsOfBlackboard(upsert)) this.#rows.set(key, row);
  }

  /** `expected` came as JSON, which leaves out the fields that msgpack carries as undefined. */
  equals(expected: Rows): boolean {
    const rows = [...this.#rows, ...this.#tickets.tickets.map((it) => [it.id, it] as const)];
    return (
      rows.length === expected.size &&
      rows.every(([key, row]) =>
        isDeepStrictEqual(JSON.parse(JSON.stringify(row)), expected.get(key)),
      )
    );
  }
}
