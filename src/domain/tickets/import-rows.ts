// What an import's rows must meet. The command tries a whole file by it before it sends any part.
import { unique } from '../../common/collections.js';
import type { Work } from '../../common/scheduler.js';
import { normalizePaths } from '../../paths/spelling.js';
import { invalid } from '../../protocol/errors.js';
import type { Checked } from '../../protocol/operations/index.js';
import { cycleClosedBy, describeCycle, type Linked, type TicketGraph } from './cycles.js';
import { requireRoom } from './ticket.js';

export type ImportRow = Checked<'tickets/import'>['tickets'][number];

export interface TicketIndex extends TicketGraph {
  readonly size: number;
  withKey(key: string): Linked | undefined;
}

/** Gives each row its ticket's id, its paths in their one spelling, and its dependencies as ids. */
export function* resolveRows(
  tickets: TicketIndex,
  rows: readonly ImportRow[],
  newId: () => string,
): Work<(ImportRow & { id: string })[]> {
  const ids = new Map<string, string>();
  for (const [index, { key }] of rows.entries()) {
    if (ids.has(key)) {
      const first = rows.findIndex((row) => row.key === key);
      throw invalid(
        `tickets[${index}].key`,
        `${JSON.stringify(key)} is that of tickets[${first}] too`,
      );
    }
    ids.set(key, tickets.withKey(key)?.id ?? newId());
  }
  requireRoom(tickets, rows.filter(({ key }) => !tickets.withKey(key)).length);

  const resolved: (ImportRow & { id: string })[] = [];
  for (const [index, row] of rows.entries()) {
    const place = `tickets[${index}]`;
    const dependsOn = row.dependsOn?.map((name) => {
      const id = ids.get(name) ?? (tickets.withKey(name) ?? tickets.get(name))?.id;
      if (id !== undefined) return id;
      throw invalid(`${place}.dependsOn`, `no ticket has the key or id ${name}`);
    });
    const paths = row.paths?.map((path) => path.trim());
    resolved.push({
      ...row,
      id: ids.get(row.key)!,
      paths: paths && normalizePaths(paths, `${place}.paths`),
      dependsOn: dependsOn && unique(dependsOn),
    });
    yield;
  }

  const written = resolved.map(({ id, key, dependsOn }) => {
    return { id, key, dependsOn: dependsOn ?? tickets.get(id)?.dependsOn ?? [] };
  });
  const cycle = yield* cycleClosedBy(tickets, written);
  if (!cycle) return resolved;
  const members = new Set(cycle);
  const index = written.findIndex((ticket) => members.has(ticket));
  throw invalid(`tickets[${index}].dependsOn`, describeCycle(cycle));
}
