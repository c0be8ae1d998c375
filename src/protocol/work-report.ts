// What landed, what is stuck and what needs a person. `boardcast report` and the page both show it.
import { hasUnlandedWork, needsPerson, NO_WORKER, workerOf } from '../domain/landings/landing.js';
import type { Blackboard, Landing, OpenHandover, OpenReview, Question, Ticket } from './rows.js';
import { someOf } from './text.js';

type Tickets = ReadonlyMap<string, Ticket>;
type Board = Pick<Blackboard, 'claims' | 'questions' | 'reviews' | 'handovers' | 'landings'>;

export interface Landed {
  title: string;
  ticket: Ticket | undefined;
  agent: string | undefined;
  /** The commit of main that has it. */
  commit: string;
  tsMs: number;
}

export interface Stuck {
  ticket: Ticket;
  reason: string;
  /** The unfinished tickets that wait for it, directly or not. */
  holdsUp: number;
}

export type Concern = { title: string; detail: string; sinceMs: number | undefined } & (
  | { kind: 'question'; row: Question }
  | { kind: 'review'; row: OpenReview }
  | { kind: 'handover'; row: OpenHandover }
  | { kind: 'paused'; row: Landing }
  | { kind: 'conflict' | 'abandoned'; row: Ticket }
);

export interface WorkReport {
  /** Newest first. */
  landed: Landed[];
  /** Set to done in that time, with nothing of theirs seen on main. */
  markedDone: Ticket[];
  /** All that is on hold, whenever that began. What holds up most is first. */
  stuck: Stuck[];
  concerns: Concern[];
}

export interface WorkFacts {
  board: Board;
  /** By id. */
  tickets: Tickets;
  /** Those that have ended. They add what landed without a ticket, and the exact times. */
  landings: readonly Landing[];
  sinceMs: number;
  nowMs: number;
}

export const WHY_DEAD = {
  removed: 'Its ticket was removed',
  done: 'Its ticket is done',
  reassigned: 'Its ticket has gone to another agent',
};

/** Whoever queues a commit takes a moment to start working the queue. */
const WORKER_DUE_MS = 10_000;

export function workReportOf({ board, tickets, landings, sinceMs, nowMs }: WorkFacts): WorkReport {
  const markedDone = [...tickets.values()].filter(
    ({ status, work, updatedAtMs }) =>
      status === 'done' && !work?.landedAs && updatedAtMs > sinceMs,
  );
  return {
    landed: landedOf(tickets, landings).filter(({ tsMs }) => tsMs > sinceMs),
    markedDone,
    stuck: stuckOf(tickets),
    concerns: concernsOf(board, tickets, nowMs),
  };
}

/** Work that reached main by hand has no landing, and only its ticket tells of it. */
function landedOf(tickets: Tickets, landings: readonly Landing[]): Landed[] {
  const queued = landings.flatMap((landing): Landed[] => {
    const { agent, subject, branch, landedAs: commit, updatedAtMs: tsMs } = landing;
    const ticket = tickets.get(landing.ticket ?? '');
    const title = ticket?.title ?? subject ?? branch;
    return commit === undefined ? [] : [{ title, ticket, agent, commit, tsMs }];
  });
  const told = new Set(queued.map(({ ticket, commit }) => `${ticket?.id} ${commit}`));
  const others = [...tickets.values()]
    .filter(({ work }) => work?.landedAs)
    .flatMap((ticket): Landed[] => {
      const { id, title, assignee: agent, work, updatedAtMs: tsMs } = ticket;
      const commit = work?.landedAs;
      return !commit || told.has(`${id} ${commit}`) ? [] : [{ title, ticket, agent, commit, tsMs }];
    });
  return queued.concat(others).sort((left, right) => right.tsMs - left.tsMs);
}

function stuckOf(tickets: Tickets): Stuck[] {
  const open = [...tickets.values()].filter(({ status }) => status !== 'done');
  const held = open.filter(({ hold }) => hold !== undefined);
  if (held.length === 0) return [];
  const dependents = new Map(open.map(({ id }): [string, string[]] => [id, []]));
  for (const { id, dependsOn } of open) for (const on of dependsOn) dependents.get(on)?.push(id);
  return held
    .map((ticket): Stuck => {
      const behind = new Set([ticket.id]);
      for (const id of behind) for (const other of dependents.get(id) ?? []) behind.add(other);
      return { ticket, reason: ticket.hold ?? '', holdsUp: behind.size - 1 };
    })
    .sort((a, b) => b.holdsUp - a.holdsUp || b.ticket.updatedAtMs - a.ticket.updatedAtMs);
}

/** Without `tickets`, as before they have been read, it leaves out what only they can tell. */
export function concernsOf(board: Board, tickets: Tickets | undefined, nowMs: number): Concern[] {
  const whom = (to: string | string[] = []): string => someOf([to].flat()) || 'anyone';
  return [
    ...pausesOf(board, nowMs),
    ...board.questions.map((row): Concern => {
      const isOrphan = row.ticket !== undefined && tickets?.has(row.ticket) === false;
      const detail = `${row.agent} asks ${whom(row.to)}${isOrphan ? ', on a removed ticket' : ''}`;
      return { kind: 'question', row, title: row.text, detail, sinceMs: row.tsMs };
    }),
    ...board.reviews.map((row): Concern => {
      const detail = `${row.agent} asks ${whom(row.reviewer)}`;
      return { kind: 'review', row, title: row.subject, detail, sinceMs: row.createdAtMs };
    }),
    ...board.handovers.map((row): Concern => {
      const title = tickets?.get(row.ticket ?? '')?.title ?? `The work of ${row.agent}`;
      const detail = row.dead ? WHY_DEAD[row.dead] : `${row.agent} offers it to ${whom(row.to)}`;
      return { kind: 'handover', row, title, detail, sinceMs: row.createdAtMs };
    }),
    ...troublesOf(tickets?.values() ?? []),
  ];
}

/** One for each clone's queue, however many commits stand in it. */
function pausesOf({ landings, claims }: Board, nowMs: number): Concern[] {
  const byClone = new Map<string | undefined, Landing>();
  for (const landing of landings) {
    const first = byClone.get(landing.clone);
    if (!first || (needsPerson(landing) && !needsPerson(first)))
      byClone.set(landing.clone, landing);
  }
  return [...byClone.values()].flatMap((row): Concern[] => {
    const isLeft = nowMs - row.updatedAtMs > WORKER_DUE_MS && workerOf(row, claims) === undefined;
    const title = needsPerson(row) ? (row.reason ?? 'the queue is paused') : isLeft && NO_WORKER;
    const count = landings.filter(({ clone }) => clone === row.clone).length;
    const detail = `${count === 1 ? '1 commit waits' : `${count} commits wait`} to land`;
    return title ? [{ kind: 'paused', row, title, detail, sinceMs: row.updatedAtMs }] : [];
  });
}

function* troublesOf(tickets: Iterable<Ticket>): Iterable<Concern> {
  for (const row of tickets) {
    const { title, status, abandonedBy, work, updatedAtMs: sinceMs } = row;
    if (abandonedBy !== undefined) {
      const detail = `${abandonedBy} had it, and fell silent`;
      yield { kind: 'abandoned', row, title, detail, sinceMs };
    } else if (work?.conflicts?.length && status !== 'done' && hasUnlandedWork(row)) {
      const detail = `${work.branch} would conflict with main in ${someOf(work.conflicts)}`;
      yield { kind: 'conflict', row, title, detail, sinceMs };
    }
  }
}
