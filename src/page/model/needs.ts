import type { Blackboard, Claim, Overlap, Signal } from '../../client/index.js';
import { getOrCreate, unique } from '../../common/collections.js';
import { queueLock } from '../../domain/landings/landing.js';
import { PathIndex } from '../../paths/path-index.js';
import { oldestRowFirst, reaches } from '../../protocol/names.js';
import type { Handover, Question } from '../../protocol/rows.js';
import { someOf } from '../../protocol/text.js';
import { type Concern, concernsOf } from '../../protocol/work-report.js';
import type { Tickets } from './columns.js';
import { agentsOf, type Queues } from './queues.js';

interface Urgency {
  /** The agents that can't go on until it is dealt with. */
  waiters: string[];
  isForMe?: boolean;
}

/** What only somebody who is watching can act on, so that no report lists it. */
type Passing = Pick<Concern, 'title' | 'detail' | 'sinceMs'> &
  (
    | { kind: 'message'; row: { id: string; agent: string } }
    | { kind: 'taken'; row: Handover }
    | { kind: 'queue'; row: Claim }
    | { kind: 'overlap'; row: Overlap }
  );

export type Need = (Concern | Passing) & Urgency;

export function keyOf({ kind, row }: Need): string {
  return `${kind} ${row.id}`;
}

/** What is known only of the person at the page. */
export interface Mine {
  nowMs: number;
  me?: string | undefined;
  unread?: readonly Signal[] | undefined;
  /** The handovers whose claims they hold, and that no ticket stands for. */
  taken?: readonly Handover[] | undefined;
}

/** What needs a person: a paused queue, then where most wait, then what was asked of `me`, then the oldest. */
export function needsOf(
  board: Blackboard,
  tickets: Tickets | undefined,
  queues: Queues,
  mine: Mine,
): Need[] {
  const { nowMs, me, unread = [], taken = [] } = mine;
  const behindTicket = new Map<string | undefined, string[]>();
  const queued = board.claims.flatMap((row): Need[] => {
    const queue = queues.byClaim.get(row.id);
    // Those who wait to land all queue for this lock, and nobody need step in.
    if (!queue || row.locks.some((lock) => lock.startsWith(queueLock('')))) return [];
    const waiters = agentsOf(queue.waiters);
    if (row.ticket) getOrCreate(behindTicket, row.ticket, () => []).push(...waiters);
    const title = someOf([...queue.byName.keys()]);
    const detail = `${row.agent} holds it, ${waiters[0]} is next`;
    return [{ kind: 'queue', row, title, detail, waiters, sinceMs: queue.waiters[0]?.createdAtMs }];
  });
  const asked = (row: { agent: string; ticket?: string }, to: string | string[] = []): Urgency => ({
    waiters: unique([row.agent, ...(behindTicket.get(row.ticket) ?? [])]),
    isForMe: me !== undefined && [to].flat().some((name) => reaches(name, me)),
  });
  const urgencyOf = ({ kind, row }: Concern): Urgency => {
    if (kind === 'review') return asked(row, row.reviewer);
    if (kind === 'question' || (kind === 'handover' && !row.dead)) return asked(row, row.to);
    const stopped = kind === 'paused' ? board.landings.filter((it) => it.clone === row.clone) : [];
    return { waiters: unique(stopped.map(({ agent }) => agent)) };
  };

  return [
    ...concernsOf(board, tickets, nowMs).map((it): Need => ({ ...it, ...urgencyOf(it) })),
    ...unreadNeeds(unread, board.questions),
    ...taken.map((row): Need => {
      const card = { title: row.note, detail: `You took it over from ${row.agent}`, waiters: [] };
      return { kind: 'taken', row, sinceMs: row.createdAtMs, isForMe: true, ...card };
    }),
    ...queued,
    ...board.overlaps.map((row): Need => {
      const [title, detail] = [someOf(row.paths), `${row.agents.join(' and ')} both work here`];
      return {
        kind: 'overlap',
        row,
        title,
        detail,
        sinceMs: overlapSince(row, board),
        waiters: [],
      };
    }),
  ].sort(
    (left, right) =>
      Number(right.kind === 'paused') - Number(left.kind === 'paused') ||
      right.waiters.length - left.waiters.length ||
      Number(right.isForMe ?? false) - Number(left.isForMe ?? false) ||
      (left.sinceMs ?? 0) - (right.sinceMs ?? 0) ||
      oldestRowFirst(left.row, right.row),
  );
}

/** One card for each writer. An open question has a card of its own. */
function unreadNeeds(unread: readonly Signal[], questions: readonly Question[]): Need[] {
  const open = new Set(questions.map(({ id }) => id));
  const byWriter = new Map<string, Signal[]>();
  for (const signal of unread.filter(({ subject = '' }) => !open.has(subject)))
    getOrCreate(byWriter, signal.agent ?? '', () => []).push(signal);
  return Array.from(byWriter, ([agent, signals]): Need => {
    const { subject: id = '', summary: title, tsMs: sinceMs } = signals.at(-1) as Signal;
    const detail = `${signals.length} unread from ${agent}`;
    const card = { title, detail, sinceMs, waiters: [], isForMe: true };
    return { kind: 'message', row: { id, agent }, ...card };
  });
}

const overlapTimes = new WeakMap<Overlap, number | undefined>();

/** When the later of its agents came there. It is kept, since a renewal moves a claim's times. */
function overlapSince(overlap: Overlap, { peers, claims }: Blackboard): number | undefined {
  if (overlapTimes.has(overlap)) return overlapTimes.get(overlap);
  const arrivals = overlap.agents.map((agent) => {
    const times = new PathIndex<{ tsMs: number }>();
    for (const peer of peers.filter((other) => other.agent === agent)) {
      for (const { paths, tsMs } of peer.announcements) times.set({ tsMs }, { paths, files: [] });
    }
    for (const claim of claims.filter((other) => other.agent === agent)) {
      times.set({ tsMs: claim.expiresAtMs - claim.ttlSeconds * 1_000 }, claim);
    }
    const here = times.meeting({ paths: overlap.paths, files: overlap.paths });
    return Math.min(...Array.from(here, ({ tsMs }) => tsMs));
  });
  const known = arrivals.filter(Number.isFinite);
  overlapTimes.set(overlap, known.length > 0 ? Math.max(...known) : undefined);
  return overlapTimes.get(overlap);
}
