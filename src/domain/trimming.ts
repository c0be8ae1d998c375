// What makes room when there is too little. Nothing goes while there is enough, and what is open or
// belongs to unfinished work never does. It goes by an event, so that every server drops the same.
import { TIMES } from '../protocol/limits.js';
import type { BoardMessage, Handover, Review } from '../protocol/rows.js';
import { bytesOf, type Decide } from '../journal/decision.js';
import type { Fold, Row } from '../journal/fold.js';
import type { Project } from '../journal/project.js';
import { trimEvent } from '../journal/retention.js';
import type { Writer } from '../journal/writer.js';
import { isOpen } from './messages/fold.js';

const SLICE = { rows: 500, bytes: 512 * 1024 };
/** After a search that found nothing. */
const REST_MS = 60_000;

export interface Need {
  nowMs: number;
  retainMs: number;
  /** The server's memory is nearly full. */
  isShort: boolean;
}

/** Goes through some rows of one table. It answers where to go on, and how many went. */
type Slice = (after: string | undefined) => Decide<{ next?: string; trimmed: number }>;

export class Trimming {
  readonly #writer: Writer;
  readonly #fruitlessAtMs = new WeakMap<Project, number>();

  constructor(writer: Writer) {
    this.#writer = writer;
  }

  async trim(project: Project, need: Need): Promise<void> {
    if (!need.isShort && !project.messages.isCrowded) return;
    const sinceMs = Math.abs(need.nowMs - (this.#fruitlessAtMs.get(project) ?? -Infinity));
    if (sinceMs < Math.min(need.retainMs, REST_MS)) return;
    let total = 0;
    for (const slice of slicesFor(need)) {
      let after: string | undefined;
      do {
        const job = { project: project.name, decide: slice(after), isOwn: true };
        const { next, trimmed } = await this.#writer.submit(job);
        [after, total] = [next, total + trimmed];
      } while (after !== undefined);
    }
    if (total === 0) this.#fruitlessAtMs.set(project, need.nowMs);
  }
}

function slicesFor({ nowMs, retainMs, isShort }: Need): Slice[] {
  const isOld = (tsMs = 0): boolean => tsMs < nowMs - retainMs;
  const messages = sliceOf<BoardMessage>(
    (project) => project.messages,
    (row, project) =>
      !isOpen(row) &&
      !isOfUnfinishedWork(row, project) &&
      ((isShort && isOld(row.tsMs)) ||
        (project.messages.fullnessBeside(row) > 1 &&
          (isOld(row.tsMs) || !project.inboxes.isUnread(row.id)))),
  );
  if (!isShort) return [messages];
  const hasLongEnded = (row: Review | Handover, project: Project): boolean =>
    (row.state !== 'open' || ('stale' in row && row.stale)) &&
    isOld(row.createdAtMs) &&
    !isOfUnfinishedWork(row, project);
  return [
    messages,
    sliceOf(
      (project) => project.inboxes,
      (row, { inboxes }) => ('signal' in row ? isOld(row.signal.tsMs) : inboxes.isSpent(row)),
    ),
    sliceOf(
      (project) => project.history,
      ({ tsMs }) => isOld(tsMs),
    ),
    sliceOf((project) => project.reviews, hasLongEnded),
    sliceOf((project) => project.handovers, hasLongEnded),
    sliceOf(
      (project) => project.agents,
      ({ tsMs = 0 }) => isOld(tsMs) || tsMs < nowMs - TIMES.presenceMs,
    ),
  ];
}

function sliceOf<Kept extends Row>(
  tableOf: (project: Project) => Fold<Kept>,
  mayGo: (row: Kept, project: Project) => boolean,
): Slice {
  return (after) => (project) => {
    const table = tableOf(project);
    const rows: Kept[] = [];
    let bytes = 0;
    for (const row of table.rows(after)) {
      if (rows.push(row) === SLICE.rows || (bytes += bytesOf(row)) > SLICE.bytes) break;
    }
    const ids = rows.filter((row) => mayGo(row, project)).map(({ id }) => id);
    return {
      answer: { next: rows.at(-1)?.id, trimmed: ids.length },
      events: ids.length > 0 ? [trimEvent(table.name, ids)] : [],
    };
  };
}

function isOfUnfinishedWork({ ticket = '' }: { ticket?: string }, { tickets }: Project): boolean {
  return tickets.get(ticket) !== undefined && !tickets.isDone(ticket);
}
