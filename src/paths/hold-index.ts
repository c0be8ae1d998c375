import { partitionPoint } from '../common/collections.js';
import { oldestFirst, oldestRowFirst } from '../protocol/names.js';
import type { Claim } from '../protocol/rows.js';
import { type Area, pathspecsOf } from './area.js';
import { ChurnMap } from './churn-map.js';
import { PathspecIndex } from './pathspec-index.js';
import { Matcher } from './matcher.js';

/** What is held, or asked for. */
export type Hold = Pick<Claim, 'agent' | 'paths' | 'files' | 'locks' | 'mode'>;

/** The rows that name one lock or one path, in one mode. The oldest is first. */
interface Line<Row> {
  rows: readonly Row[];
  isLock: boolean;
}

/** Yields the rivals of `hold` that it has not yet yielded, as far as the row `upTo`. */
export type Sweep<Row> = (hold: Hold, upTo?: string) => Iterable<Row>;

/**
 * Claims, or waiters, by what they name. Two holds are rivals if one is exclusive, and they share a
 * lock or are different agents' and their paths meet. Rows that name the same thing stand in one
 * line, so a search costs the lines that it meets, however long they are. A search that spends its
 * matcher's budget finds every rival still, and perhaps some that are none.
 */
export class HoldIndex<Row extends Hold & { id: string }> {
  readonly #modes = { exclusive: new Lines<Row>(), shared: new Lines<Row>() };
  readonly #byAgent = new ChurnMap<string, Row[]>();

  constructor(rows: Iterable<Row> = []) {
    for (const row of rows) this.replace(undefined, row);
  }

  /** What a row holds never changes; only who holds it, and until when. */
  replace(before: Row | undefined, after: Row | undefined): void {
    const row = after ?? before;
    if (!row) return;
    const { byLock, byPathspec } = this.#modes[row.mode];
    const change = after ? put : drop;
    for (const lock of row.locks) change(byLock, lock, row);
    for (const pathspec of pathspecsOf(row)) change(byPathspec, pathspec, row);
    if (before && before.agent !== row.agent) drop(this.#byAgent, before.agent, before);
    change(this.#byAgent, row.agent, row);
  }

  /** Oldest first, as every list here. It is not a copy, so it changes with the index. */
  ofAgent(agent: string): readonly Row[] {
    return this.#byAgent.get(agent) ?? [];
  }

  *ofAgentAfter(agent: string, after = ''): Iterable<Row> {
    const rows = this.ofAgent(agent);
    const first = partitionPoint(rows, ({ id }) => oldestFirst(id, after) <= 0);
    for (let at = first; at < rows.length; at++) yield rows[at] as Row;
  }

  /** The oldest wanted row of the same agent that names just the same, in the same mode. */
  findSame(hold: Hold, isWanted: (row: Row) => boolean = () => true): Row | undefined {
    const { byLock, byPathspec } = this.#modes[hold.mode];
    let fewest = this.ofAgent(hold.agent);
    if (fewest.length === 0) return undefined;
    for (const rows of [
      ...hold.locks.map((lock) => byLock.get(lock) ?? []),
      ...Array.from(pathspecsOf(hold), (pathspec) => byPathspec.get(pathspec) ?? []),
    ]) {
      if (rows.length < fewest.length) fewest = rows;
    }
    return fewest.find((row) => row.agent === hold.agent && isWanted(row) && isSame(row, hold));
  }

  meeting(area: Area): Row[] {
    const matcher = new Matcher();
    const lines = Object.values(this.#modes).flatMap((mode) => mode.meeting(area, matcher));
    return merged(lines.map(({ rows }) => rows));
  }

  /** With `before`, only those that are older than the row of that id. */
  rivalsOf(hold: Hold, before?: string, matcher?: Matcher): Row[] {
    return merged(
      this.#linesAgainst(hold, matcher).map(({ rows, isLock }) => {
        const older = rows.slice(0, countBefore(rows, before));
        return isLock ? older : older.filter(({ agent }) => agent !== hold.agent);
      }),
    );
  }

  /** The last of `rivalsOf`, without the cost of the others. */
  lastRivalOf(hold: Hold, before?: string, matcher?: Matcher): Row | undefined {
    let last: Row | undefined;
    for (const { rows, isLock } of this.#linesAgainst(hold, matcher)) {
      let at = countBefore(rows, before) - 1;
      while (!isLock && rows[at]?.agent === hold.agent) at -= 1;
      const row = rows[at];
      if (row && (!last || oldestRowFirst(last, row) < 0)) last = row;
    }
    return last;
  }

  /**
   * For a search that asks about many holds: it walks each line once in all, from its oldest or
   * its newest end. A row may still come twice, by two lines or to its own agent.
   */
  sweep(from: 'oldest' | 'newest'): Sweep<Row> {
    const cursors = new Map<readonly Row[], { walked: number; kept: Row[] }>();
    const linesAgainst = this.#linesAgainst.bind(this);
    const sign = from === 'oldest' ? 1 : -1;
    return function* (hold, upTo) {
      const isInReach = (row: Row | undefined): row is Row =>
        row !== undefined && (upTo === undefined || sign * oldestFirst(row.id, upTo) < 0);
      for (const { rows, isLock } of linesAgainst(hold)) {
        const { walked, kept } = cursors.get(rows) ?? { walked: 0, kept: [] };
        const cursor = { walked, kept: [] as Row[] };
        cursors.set(rows, cursor);
        const next = (): Row | undefined => rows.at(sign > 0 ? cursor.walked : -1 - cursor.walked);
        for (let at = 0; at < kept.length || isInReach(next()); at++) {
          const row = kept[at] ?? (next() as Row);
          if (at >= kept.length) cursor.walked += 1;
          // An agent's own row means something else to the next agent, so it is kept for that one.
          const [isDue, isOwn] = [isInReach(row), row.agent === hold.agent];
          if (!isDue || isOwn) cursor.kept.push(row);
          if (isDue && (isLock || !isOwn)) yield row;
        }
      }
    };
  }

  #linesAgainst(hold: Hold, matcher: Matcher = new Matcher()): Line<Row>[] {
    const { exclusive, shared } = this.#modes;
    const lines = exclusive.meeting(hold, matcher, hold.locks);
    return hold.mode === 'shared' ? lines : lines.concat(shared.meeting(hold, matcher, hold.locks));
  }
}

class Lines<Row> {
  readonly byLock = new ChurnMap<string, Row[]>();
  readonly byPathspec = new PathspecIndex<Row[]>();

  meeting(area: Area, matcher: Matcher, locks: readonly string[] = []): Line<Row>[] {
    const lines: Line<Row>[] = [];
    for (const lock of locks) {
      const rows = this.byLock.get(lock);
      if (rows) lines.push({ rows, isLock: true });
    }
    if (this.byPathspec.isEmpty) return lines;
    for (const { value } of this.byPathspec.meeting(pathspecsOf(area), matcher)) {
      lines.push({ rows: value, isLock: false });
    }
    return lines;
  }
}

type Table<Key, Row> = { get(key: Key): Row[] | undefined; delete(key: Key): void } & (
  { set(key: Key, rows: Row[]): void } | { getOrInsert(key: Key, rows: Row[]): unknown }
);

function put<Key, Row extends { id: string }>(table: Table<Key, Row>, key: Key, row: Row): void {
  const rows = table.get(key);
  if (rows) {
    const at = countBefore(rows, row.id);
    rows.splice(at, rows[at]?.id === row.id ? 1 : 0, row);
  } else if ('set' in table) table.set(key, [row]);
  else table.getOrInsert(key, [row]);
}

function drop<Key, Row extends { id: string }>(table: Table<Key, Row>, key: Key, row: Row): void {
  const rows = table.get(key) ?? [];
  const at = countBefore(rows, row.id);
  if (rows[at]?.id === row.id) rows.splice(at, 1);
  if (rows.length === 0) table.delete(key);
}

function countBefore(rows: readonly { id: string }[], id: string | undefined): number {
  if (id === undefined) return rows.length;
  return partitionPoint(rows, (row) => oldestFirst(row.id, id) < 0);
}

function merged<Row extends { id: string }>(lines: (readonly Row[])[]): Row[] {
  // Most who queue together ask for the same things, so one line has all that the others have.
  const longest = lines.reduce((most, line) => (line.length > most.length ? line : most), []);
  const isInLongest = (line: readonly Row[]): boolean =>
    line === longest || line.every((row, at) => row === longest[at]);
  if (lines.every(isInLongest)) return [...longest];
  const rows = new Set<Row>();
  for (const line of lines) for (const row of line) rows.add(row);
  return [...rows].sort(oldestRowFirst);
}

function isSame(left: Hold, right: Hold): boolean {
  const isSameList = (list: 'paths' | 'files' | 'locks'): boolean => {
    if (left[list].length !== right[list].length) return false;
    const names = new Set(left[list]);
    return right[list].every((name) => names.has(name));
  };
  return left.mode === right.mode && (['paths', 'files', 'locks'] as const).every(isSameList);
}
