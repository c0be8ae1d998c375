import type { Blackboard, Claim, Overlap, Signal, Ticket } from '../../client/index.js';
import { getOrCreate, unique } from '../../common/collections.js';
import { PathIndex } from '../../paths/path-index.js';
import { oldestRowFirst, reaches } from '../../protocol/names.js';
import type { Handover, OpenHandover, OpenReview, Question } from '../../protocol/rows.js';
import { someOf } from '../../protocol/text.js';
import type { Tickets } from './columns.js';
import { agentsOf, type Queues } from './queues.js';

interface Card {
  title: string;
  detail: string;
  /** Unknown for a row that the first release stored. */
  sinceMs: number | undefined;
  /** The agents that can't go on until it is dealt with. */
  waiters: string[];
  isForMe?: boolean;
}

export type Need = Card &
  (
    | { kind: 'question'; row: Question }
    | { kind: 'review'; row: OpenReview }
    | { kind: 'handover'; row: OpenHandover }
    | { kind: 'message'; row: { id: string; agent: string } }
    | { kind: 'taken'; row: Handover }
    | { kind: 'queue'; row: Claim }
    | { kind: 'abandoned'; row: Ticket }
    | { kind: 'overlap'; row: Overlap }
  );

export const WHY_DEAD = {
  removed: 'Its ticket was removed',
  done: 'Its ticket is done',
  reassigned: 'Its ticket has gone to another agent',
};

export function keyOf({ kind, row }: Need): string {
  return `${kind} ${row.id}`;
}

/** What is known only of the person at the page. */
export interface Mine {
  me?: string | undefined;
  unread?: readonly Signal[] | undefined;
  /** The handovers whose claims they hold, and that no ticket stands for. */
  taken?: readonly Handover[] | undefined;
}

/** What needs a person: where most wait first, then what was asked of `me`, then the oldest. */
export function needsOf(
  board: Blackboard,
  tickets: Tickets | undefined,
  queues: Queues,
  mine: Mine,
): Need[] {
  const { me, unread = [], taken = [] } = mine;
  const behindTicket = new Map<string | undefined, string[]>();
  const queued = board.claims.flatMap((row): Need[] => {
    const queue = queues.byClaim.get(row.id);
    if (!queue) return [];
    const waiters = agentsOf(queue.waiters);
    if (row.ticket) getOrCreate(behindTicket, row.ticket, () => []).push(...waiters);
    const title = someOf([...queue.byName.keys()]);
    const detail = `${row.agent} holds it, ${waiters[0]} is next`;
    return [{ kind: 'queue', row, title, detail, waiters, sinceMs: queue.waiters[0]?.createdAtMs }];
  });
  const asking = (
    { agent, ticket }: Question | OpenReview | OpenHandover,
    verb: string,
    to: string | string[] = [],
  ): Omit<Card, 'title' | 'sinceMs'> => ({
    detail: `${agent} ${verb} ${someOf([to].flat()) || 'anyone'}`,
    waiters: unique([agent, ...(behindTicket.get(ticket) ?? [])]),
    isForMe: me !== undefined && [to].flat().some((name) => reaches(name, me)),
  });

  return [
    ...board.questions.map((row): Need => {
      const card = asking(row, 'asks', row.to);
      const isOrphan = row.ticket !== undefined && tickets?.has(row.ticket) === false;
      const detail = isOrphan ? `${card.detail}, on a removed ticket` : card.detail;
      return { kind: 'question', row, title: row.text, sinceMs: row.tsMs, ...card, detail };
    }),
    ...unreadNeeds(unread, board.questions),
    ...taken.map((row): Need => {
      const card = { title: row.note, detail: `You took it over from ${row.agent}`, waiters: [] };
      return { kind: 'taken', row, sinceMs: row.createdAtMs, isForMe: true, ...card };
    }),
    ...board.reviews.map((row): Need => {
      const { subject: title, createdAtMs: sinceMs } = row;
      return { kind: 'review', row, title, sinceMs, ...asking(row, 'asks', row.reviewer) };
    }),
    ...board.handovers.map((row): Need => {
      const title = tickets?.get(row.ticket ?? '')?.title ?? `The work of ${row.agent}`;
      const rest = row.dead
        ? { detail: WHY_DEAD[row.dead], waiters: [] }
        : asking(row, 'offers it to', row.to);
      return { kind: 'handover', row, title, sinceMs: row.createdAtMs, ...rest };
    }),
    ...queued,
    ...[...(tickets?.values() ?? [])]
      .filter(({ abandonedBy }) => abandonedBy !== undefined)
      .map((row): Need => {
        const { title, updatedAtMs: sinceMs } = row;
        const detail = `${row.abandonedBy} had it, and fell silent`;
        return { kind: 'abandoned', row, title, detail, sinceMs, waiters: [] };
      }),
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
