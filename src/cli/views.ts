import { clockTime, fromNow } from '../common/wording.js';
import { inFull } from '../paths/places.js';
import { LISTS } from '../protocol/blackboard.js';
import type { Fields } from '../protocol/json.js';
import type * as Row from '../protocol/rows.js';
import { clip, someOf } from '../protocol/text.js';
import { unique } from '../common/collections.js';
import { needsPerson, NO_WORKER, workerOf } from '../domain/landings/landing.js';
import { labelsOf } from '../domain/tickets/ticket.js';
import { rowsTable, shortCommit } from './any-row.js';
import { type Columns, indented, table } from './table.js';

type Hold = Pick<Row.Claim, 'paths' | 'files' | 'locks'>;
type Announced = { peer: Row.Peer; announcement?: Row.Announcement };

function view<Item>(columns: Columns<Item>): (rows: readonly Item[]) => string[] {
  return (rows) => table(rows, columns);
}

function held({ paths, files, locks }: Hold): string {
  return someOf([...paths, ...files, ...locks.map((lock) => `lock ${lock}`)], 2);
}

function progressOf({ progress }: Row.Ticket): string | undefined {
  if (typeof progress === 'object') return JSON.stringify(progress);
  if (typeof progress !== 'number') return progress;
  return progress >= 0 && progress <= 1 ? `${Math.round(progress * 100)}%` : String(progress);
}

function workOf({ work }: Row.Ticket): string | undefined {
  if (work?.landedAs) return `landed ${shortCommit(work.landedAs)}`;
  return work && `${work.branch}${work.uncommitted ? ' (uncommitted)' : ''}`;
}

const announcements = view<Announced>({
  id: ({ peer }) => peer.id,
  agent: ({ peer }) => peer.agent,
  state: ({ peer }) => (peer.presence === 'attached' && peer.idle ? 'idle' : peer.presence),
  name: ({ announcement }) => announcement?.name,
  paths: ({ announcement }) => someOf(announcement?.paths ?? [], 2),
  intent: ({ announcement }) => announcement?.intent,
});

const messages = view<Row.BoardMessage>({
  id: (message) => message.id,
  when: (message) => fromNow(message.tsMs),
  from: (message) => message.agent,
  to: (message) => someOf(message.to),
  ticket: (message) => message.ticket,
  'reply to': (message) => message.replyTo,
  state: ({ ask, reply }) => (ask ? (reply ? 'answered' : 'open') : undefined),
  text: (message) => message.text,
});

/** The lists that read better with columns of their own, under the names that answers give them. */
const VIEWS = {
  peers: (peers: readonly Row.Peer[]): string[] =>
    announcements(
      peers.flatMap((peer): Announced[] =>
        peer.announcements.length === 0
          ? [{ peer }]
          : peer.announcements.map((announcement) => ({ peer, announcement })),
      ),
    ),
  claims: view<Row.Claim>({
    id: (claim) => claim.id,
    agent: (claim) => claim.agent,
    holds: held,
    mode: (claim) => (claim.mode === 'shared' ? claim.mode : undefined),
    ends: (claim) => fromNow(claim.expiresAtMs),
    ticket: (claim) => claim.ticket,
    intent: (claim) => claim.intent,
  }),
  blocked: view<{ file: string; claim: Row.Claim }>({
    file: ({ file }) => file,
    'held by': ({ claim }) => claim.agent,
    claim: ({ claim }) => claim.id,
    ends: ({ claim }) => fromNow(claim.expiresAtMs),
    intent: ({ claim }) => claim.intent,
  }),
  waiting: view<Row.Waiting>({
    place: (waiter) => waiter.position,
    agent: (waiter) => waiter.agent,
    wants: held,
    behind: (waiter) => someOf(waiter.behind),
  }),
  overlaps: view<Row.Overlap>({
    agents: (overlap) => overlap.agents.join(', '),
    paths: (overlap) => someOf(overlap.paths),
  }),
  reviews: view<Row.OpenReview & Partial<Row.Review>>({
    id: (review) => review.id,
    from: (review) => review.agent,
    reviewer: (review) => review.answeredBy ?? review.reviewer ?? 'anyone',
    state: ({ state, verdict, stale }) => `${verdict ?? state ?? ''}${stale ? ' (stale)' : ''}`,
    commit: (review) => review.commit && shortCommit(review.commit),
    ticket: (review) => review.ticket,
    subject: (review) => review.subject,
    note: ({ note }) => note && clip(note, 200),
  }),
  handovers: view<Row.OpenHandover & Partial<Row.Handover>>({
    id: (handover) => handover.id,
    from: (handover) => handover.agent,
    to: (handover) => handover.takenBy ?? handover.to ?? 'anyone',
    state: ({ state, dead }) => (dead ? `dead (ticket ${dead})` : state),
    ticket: (handover) => handover.ticket,
    note: (handover) => clip(handover.note ?? '', 100),
  }),
  landings: view<Row.Landing>({
    id: (landing) => landing.id,
    agent: (landing) => landing.agent,
    branch: (landing) => landing.branch,
    commit: (landing) => shortCommit(landing.commit),
    ticket: (landing) => landing.ticket,
    state: ({ state, cause }) => (cause ? `${state} (${cause})` : state),
    about: ({ reason, subject }) => reason ?? subject,
  }),
  questions: messages,
  messages,
  comments: messages,
  tickets: view<Row.Ticket>({
    id: (ticket) => ticket.id,
    key: (ticket) => ticket.key,
    status: ({ status, abandonedBy }) => (abandonedBy ? `${status} (abandoned)` : status),
    priority: (ticket) => ticket.priority,
    assignee: (ticket) => ticket.assignee,
    progress: progressOf,
    labels: (ticket) => someOf(labelsOf(ticket)),
    work: workOf,
    after: (ticket) => someOf(ticket.dependsOn),
    'on hold': ({ hold }) => hold && clip(hold, 60),
    title: (ticket) => ticket.title,
  }),
  signals: view<Row.Signal>({
    time: (signal) => clockTime(signal.tsMs),
    kind: (signal) => signal.kind,
    agent: (signal) => signal.agent,
    for: (signal) => someOf(signal.to ?? []),
    id: (signal) => signal.subject,
    summary: (signal) => signal.summary,
    note: (signal) => signal.note,
  }),
  events: view<Row.FeedEvent>({
    offset: (event) => event.offset,
    time: (event) => clockTime(event.tsMs),
    kind: (event) => event.kind,
    agent: (event) => event.agent,
    subject: (event) => event.subject,
    data: ({ data }) => (data === undefined ? undefined : clip(JSON.stringify(data), 80)),
  }),
};

export function listLines(name: string, rows: readonly Fields[]): string[] {
  if (!Object.hasOwn(VIEWS, name)) return rowsTable(rows);
  return VIEWS[name as keyof typeof VIEWS](rows as never);
}

function queueLines({ landings, claims }: Row.Blackboard): string[] {
  const workers = unique(landings.map((landing) => workerOf(landing, claims)));
  return [
    ...workers.map((worker) => (worker ? `${worker} works the queue.` : `Warning: ${NO_WORKER}.`)),
    ...landings
      .filter(needsPerson)
      .slice(0, 1)
      .map(({ id }) => `It needs a person: see \`boardcast landings list ${id}\`.`),
  ];
}

export function blackboardLines(inAnyForm: Row.Blackboard): string[] {
  const blackboard = inFull(inAnyForm);
  const faults = Object.entries(blackboard.sources).flatMap(([name, { ok, reason }]) =>
    ok ? [] : [`Incomplete: could not read ${name} (${reason ?? 'no reason given'})`],
  );
  const sections = LISTS.filter((list) => blackboard[list].length > 0).flatMap((list) => [
    '',
    `${list.charAt(0).toUpperCase()}${list.slice(1)} (${blackboard[list].length})`,
    ...indented(listLines(list, blackboard[list])),
    ...indented(list === 'landings' ? queueLines(blackboard) : []),
  ]);
  const isEmpty = sections.length === 0 && blackboard.complete;
  const heading = `Project ${blackboard.project}`;
  return [
    isEmpty ? `${heading}: nobody is here, and nothing is held` : heading,
    ...faults,
    ...sections,
  ];
}
