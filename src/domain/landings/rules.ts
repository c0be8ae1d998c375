// The queue of commits that are to reach main. The board only keeps it: git is its workers' job.
import { isSameJson } from '../../common/json-text.js';
import {
  type Command,
  type DecisionContext,
  type NewEvent,
  type Query,
  rowEvent,
} from '../../journal/decision.js';
import { pageOfRows } from '../../journal/paging.js';
import type { Project } from '../../journal/project.js';
import type { Rules, Wording } from '../../journal/rules.js';
import { atLimit, BoardcastError, invalid } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { oldestFirst } from '../../protocol/names.js';
import type { Checked } from '../../protocol/operations/index.js';
import type { Landing, Ticket } from '../../protocol/rows.js';
import { someOf } from '../../protocol/text.js';
import { longEnded } from '../requests.js';
import { openReview } from '../reviews/rules.js';
import { approversIn, supersede } from '../reviews/table.js';
import { isUnderWay, ownTicket, requireUnblocked } from '../tickets/holding.js';
import { revise } from '../tickets/revise.js';
import { FACETS } from '../tickets/table.js';
import { nameOf } from '../tickets/ticket.js';
import { finish, isUnlandedAt, reviewsOfOtherCommits, sendBack } from '../tickets/work.js';
import { HASH, isOpen, NO_WORKER, queueLock, shortCommit, workerOf } from './landing.js';
import { refusedBeneath } from './stacks.js';
import {
  Landings,
  openOfCommit,
  rejectedBy,
  type Standing,
  step,
  whyUnwanted,
  withdrawals,
} from './table.js';

const request: Command<'landings/request'> = (project, input, context) => {
  const { agent, subject, clone } = input;
  const ticket =
    input.ticket === undefined
      ? likeliestTicket(project, input)
      : ownTicket(project, input.ticket, agent);
  const { commit = ticket?.work?.commit, branch = ticket?.work?.branch ?? 'HEAD' } = input;
  if (ticket) requireFinishable(project, ticket);
  if (!commit || !HASH.test(commit)) throw invalid('commit', "must be a commit's hash");
  const warning = isWorked(project, clone) ? undefined : NO_WORKER;
  const same = openOfCommit(project, commit).find(
    (other) => other.ticket === ticket?.id && (!clone || (other.clone ?? clone) === clone),
  );
  if (same) return { answer: { landing: same, warning } };

  const open = project.landings.pending();
  if (open.length >= LIMITS.landingsPerProject) {
    throw atLimit('open landings', LIMITS.landingsPerProject);
  }
  const landing: Landing = {
    id: context.newId('l'),
    agent,
    ticket: ticket?.id,
    branch,
    commit,
    subject,
    clone,
    state: 'queued',
    approvals: approversIn(project.reviews.ofCommit(commit), agent),
    createdAtMs: context.nowMs,
    updatedAtMs: context.nowMs,
  };
  const replaced = open.filter((other) =>
    other.ticket === undefined
      ? other.agent === agent && other.branch === branch && other.clone === clone
      : other.ticket === ticket?.id,
  );
  const events = [
    rowEvent('landing.queued', agent, landing),
    ...withdrawals(replaced, `${shortCommit(commit)} was queued in its place`, agent, context),
    ...(ticket ? handIn(project, ticket, landing, context) : []),
  ];
  return { answer: { landing, warning }, events };
};

/** A ticket that is queued keeps its commit, so a newer one for it is known only by the branch. */
function likeliestTicket(
  { tickets }: Project,
  { agent, branch, commit }: Checked<'landings/request'>,
): Ticket | undefined {
  const own = [...tickets.withFacets([FACETS.assignee(agent)], ['doing', 'review'])];
  const likeliest = [
    own.filter((ticket) => commit !== undefined && isUnlandedAt(ticket, commit)),
    own.filter(({ status }) => status === 'doing'),
    own.filter(({ work }) => work && work.branch === branch),
  ].find((some) => some.length > 0);
  if (!likeliest || likeliest.length === 1) return likeliest?.[0];
  const names = someOf(likeliest.map(nameOf));
  throw invalid('ticket', `name the one that this commit finishes: ${names}`);
}

function requireFinishable(project: Project, ticket: Ticket): void {
  const name = `ticket ${nameOf(ticket)}`;
  if (!isUnderWay(ticket)) {
    const message = `${name} is ${ticket.status === 'done' ? 'done' : 'not begun'}; take it first`;
    throw new BoardcastError('version_conflict', message);
  }
  requireUnblocked(project, ticket);
  const { work } = ticket;
  if (!work?.uncommitted) return;
  const message = `${name} has uncommitted work (${someOf(work.uncommitted)}); commit or remove it`;
  throw new BoardcastError('not_landed', message, { work });
}

function handIn(
  project: Project,
  ticket: Ticket,
  { agent, branch, commit }: Landing,
  context: DecisionContext,
): NewEvent[] {
  const work = isUnlandedAt(ticket, commit) ? undefined : { branch, commit };
  const { events } = revise(ticket, { status: 'review', work }, agent, context);
  return [...events, ...supersede(reviewsOfOtherCommits(project, ticket, commit), agent)];
}

function isWorked({ claims }: Project, clone: string | undefined): boolean {
  if (clone === undefined) return workerOf({ clone }, claims.rows()) !== undefined;
  const locks = [queueLock(clone)];
  return claims.rivalsOf({ agent: '', paths: [], files: [], locks, mode: 'exclusive' }).length > 0;
}

const withdraw: Command<'landings/withdraw'> = (project, input, context) => {
  const { agent, force } = input;
  const open = project.landings.require(input.landing);
  if (open.agent !== agent && !force) {
    throw new BoardcastError('not_holder', `landing ${open.id} was queued by ${open.agent}`);
  }
  if (!isOpen(open) || open.candidate) {
    const state = open.candidate ? 'has passed, and is reaching main' : `is ${open.state}`;
    throw new BoardcastError('version_conflict', `landing ${open.id} ${state}`);
  }
  const reason = `${agent} withdrew it`;
  const event = step(open, { state: 'withdrawn', reason }, agent, context);
  const ticket = project.tickets.get(open.ticket ?? '');
  const attempt = { cause: 'returned', reason, landing: open.id } as const;
  const events = [event, ...sendBack(project, ticket, attempt, agent, context)];
  return { answer: { landing: event.data }, events, isCleanup: true };
};

const report: Command<'landings/report'> = (project, input, context) => {
  const { agent, clone, fence, state } = input;
  const lock = project.claims.withFence(fence);
  if (lock?.agent !== agent || !lock.locks.includes(queueLock(clone))) {
    throw new BoardcastError('not_holder', `${fence} is not the fence of your ${queueLock(clone)}`);
  }
  const known = project.landings.require(input.landing);
  if (!isOpen(known)) return { answer: { landing: known } };
  if ((known.clone ?? clone) !== clone) {
    throw new BoardcastError('not_holder', `landing ${known.id} is of the clone ${known.clone}`);
  }
  if (state === 'landed' && !input.landedAs) throw invalid('landedAs', 'is required');

  const standing = (state !== 'landed' && vetoOf(project, known, input)) || input;
  const event = step({ ...known, clone }, standing, agent, context);
  const { data: landing } = event;
  const isNew = !isSameJson({ ...landing, updatedAtMs: 0 }, { ...known, updatedAtMs: 0 });
  const events = [...(isNew ? [event] : []), ...sequels(project, landing, input, context)];
  return { answer: { landing }, events, isCleanup: !isOpen(landing) };
};

/** A landing is left alone once it has passed, so what happened then counts if main didn't move. */
function vetoOf(
  project: Project,
  landing: Landing,
  { cause, beneath = [] }: Checked<'landings/report'>,
): Standing | undefined {
  const [{ tickets, reviews }, { ticket, commit }] = [project, landing];
  const reason = ticket && whyUnwanted(tickets.get(ticket));
  if (reason) return { state: 'withdrawn', reason };
  const last = reviews.ofCommit(commit).findLast(({ verdict }) => verdict);
  // While it waits for an approval, that verdict may yet be overturned.
  if (last?.verdict === 'changes' && cause !== 'approval') return rejectedBy(last);
  return refusedBeneath(project, landing, beneath);
}

/** What a landing's step does to its ticket and its reviews, in the same transaction. */
function sequels(
  project: Project,
  { id, agent, ticket: ticketId, branch, commit, subject, state, cause, reason, landedAs }: Landing,
  { agent: worker, change }: Checked<'landings/report'>,
  context: DecisionContext,
): NewEvent[] {
  const ticket = project.tickets.get(ticketId ?? '');
  const isIts = ticket !== undefined && isUnlandedAt(ticket, commit);
  const pending = project.reviews.ofCommit(commit).filter((it) => project.reviews.isPending(it));
  if (state === 'landed') {
    if (!isIts) return supersede(pending, worker);
    return finish(project, ticket, landedAs as string, worker, context).events;
  }
  if (state === 'returned') {
    const why =
      cause === 'conflict' || cause === 'missing' || cause === 'changes' ? cause : 'check';
    const attempt = { cause: why, reason: reason ?? 'it was returned', landing: id } as const;
    return isIts ? sendBack(project, ticket, attempt, worker, context) : [];
  }
  if (cause !== 'approval' || pending.length > 0) return [];
  const asked = { agent, subject: ticket?.title ?? subject ?? branch, commit, change };
  return openReview(project, asked, ticket, context).events ?? [];
}

const list: Query<'landings/list'> = ({ landings, tickets }, input) => {
  const { landing: id, commit, open, newest, limit, after } = input;
  const ticket = input.ticket && (tickets.find(input.ticket)?.id ?? input.ticket);
  const narrowest = (): Iterable<Landing> => {
    if (id !== undefined || ticket !== undefined) return landings.matching({ id, ticket });
    if (commit !== undefined) return landings.ofCommit(commit);
    return open ? landings.pending() : landings.rows(newest ? undefined : after);
  };
  const isWanted = (row: Landing): boolean =>
    (after === undefined || oldestFirst(row.id, after) * (newest ? -1 : 1) > 0) &&
    (commit === undefined || row.commit.startsWith(commit)) &&
    (open === undefined || isOpen(row) === open);
  const all = newest ? [...narrowest()].reverse() : narrowest();
  const { rows, next } = pageOfRows(all, limit, isWanted);
  return { landings: rows, next };
};

const telling: Wording = ({ kind, data, to }) => {
  const { branch, commit, subject, ticket, reason, output, landedAs } = data as Landing;
  const outcome = landedAs ? `on main as ${shortCommit(landedAs)}` : reason;
  const words = [
    `${branch} (${shortCommit(commit)})`,
    kind === 'landing.approved' ? subject : (outcome ?? subject),
  ]
    .filter(Boolean)
    .join(': ');
  if (!to) return words;
  // A note is cut at its end, and the end of the output is what counts.
  const note = reason && [reason, output?.slice(-600)].filter(Boolean).join('\n');
  return { words, about: ticket, note };
};

const STEPS = 'queued approved waiting paused checking passed landed returned withdrawn'.split(' ');

export const LANDINGS: Rules = {
  tables: (undo) => ({ landings: new Landings(undo) }),
  commands: {
    'landings/request': request,
    'landings/withdraw': withdraw,
    'landings/report': report,
  },
  queries: { 'landings/list': list },
  signals: Object.fromEntries(STEPS.map((name) => [`landing.${name}`, telling])),
  lists: {
    landings: {
      noun: 'landing',
      ids: ({ landings }) => landings.pending(),
      rowOf({ landings }, id) {
        const landing = landings.get(id);
        return landing && isOpen(landing) ? landing : undefined;
      },
    },
  },
  spare: [longEnded(({ landings }) => landings)],
};
