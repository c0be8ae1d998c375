// A removed project may leave millions of rows and receipts, more than one commit can name. So the
// removal takes a slice of them, and marks the project if more are left. Those count for nothing,
// and are all gone before its next entry is stored.
import type { Entry } from './entry.js';
import { GRAPH_TABLES, type Head, ROOT_TABLES, SHARED_TABLES } from './layout.js';
import { Batch, type Key, type Tables } from './tables.js';

const { erasures, receipts } = SHARED_TABLES;
const KEYS_PER_SLICE = 1_000;

/** The agent and the requestId of the removal, whose receipt stays. Empty if it had none. */
type Mark = string[];

/** Events are only put below the floor here, and swept away later. */
export function eraseProject(batch: Batch, removal: Entry, floor: number, isLast: boolean): void {
  const { project, records } = removal;
  batch.put(ROOT_TABLES.floors, [project], floor);
  for (const { key, value: head } of batch.under<Head>(GRAPH_TABLES.heads, [project])) {
    batch.put(GRAPH_TABLES.heads, key, { ...head, removed: true });
    batch.put(GRAPH_TABLES.floors, key, head.offset);
  }
  for (const { checkpoints, consumers } of [ROOT_TABLES, GRAPH_TABLES]) {
    for (const table of [checkpoints, consumers]) {
      for (const key of batch.keysUnder(table, [project])) batch.remove(table, key);
    }
  }
  if (!removeSome(batch, project, [], isLast ? KEYS_PER_SLICE : Infinity)) return;
  const own = records.find((record) => record.type === 'receipt');
  batch.put(erasures, [project], (own ? [own.agent, own.requestId] : []) satisfies Mark);
}

export function nextToErase(tables: Tables): string | undefined {
  const [key] = tables.keys(erasures, []);
  return key && String(key[0]);
}

export function isBeingErased(tables: Tables, project: string): boolean {
  return tables.get<Mark>(erasures, [project]) !== undefined;
}

/** Whether the receipt with this key is from before its project's removal. */
export function isVoid(tables: Tables, key: Key): boolean {
  const mark = tables.get<Mark>(erasures, key.slice(0, 1));
  return mark !== undefined && !isOfRemoval(key, mark);
}

/** Returns whether there is more. */
export async function eraseSlice(tables: Tables, project: string): Promise<boolean> {
  const mark = tables.get<Mark>(erasures, [project]);
  if (!mark) return false;
  const batch = new Batch(tables);
  const hasMore = removeSome(batch, project, mark, KEYS_PER_SLICE);
  if (!hasMore) batch.remove(erasures, [project]);
  await batch.commit();
  return hasMore;
}

function removeSome(batch: Batch, project: string, mark: Mark, most: number): boolean {
  let count = 0;
  for (const table of [receipts, ROOT_TABLES.rows, GRAPH_TABLES.rows]) {
    for (const key of batch.keysUnder(table, [project])) {
      if (table === receipts && isOfRemoval(key, mark)) continue;
      if (++count > most) return true;
      batch.remove(table, key);
    }
  }
  return false;
}

function isOfRemoval(key: Key, [agent, requestId]: Mark): boolean {
  return key[1] === agent && key[2] === requestId;
}
