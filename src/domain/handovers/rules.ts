import { unique } from '../../common/collections.js';
import { BoardcastError } from '../../protocol/errors.js';
import { LIMITS, TIMES } from '../../protocol/limits.js';
import { reaches } from '../../protocol/names.js';
import type { Claim, Handover, OpenHandover, Ticket } from '../../protocol/rows.js';
import { type ClaimRequest, newClaim, ownClaim, releaseEvent, renewed } from '../claims/acquire.js';
import { bytesOf } from '../../common/json-text.js';
import { type Command, type Decision, type Query, rowEvent } from '../../journal/decision.js';
import { pageOfRows } from '../../journal/paging.js';
import type { Project } from '../../journal/project.js';
import {
  bareLease,
  heldByAnother,
  isAnothers,
  isBareLease,
  ownTicket,
  pathsClaim,
  requireUnblocked,
} from '../tickets/holding.js';
import { revise } from '../tickets/revise.js';
import type { Rules, Wording } from '../../journal/rules.js';
import { isMove } from '../tickets/ticket.js';
import { commentsOn } from '../messages/rules.js';
import { longEnded, Requests } from '../requests.js';

declare module '../../journal/project.js' {
  interface Project {
    handovers: Handovers;
  }
}

class Handovers extends Requests<Handover> {
  readonly name = 'handovers';
  protected readonly noun = 'handover';

  isPending({ state }: Handover): boolean {
    return state === 'open';
  }

  protected isCurrent(handover: Handover): boolean {
    return this.isPending(handover);
  }

  protected addresseeOf({ to }: Handover): string | undefined {
    return to;
  }
}

const publishHandover: Command<'handovers/publish'> = (project, input, context) => {
  const { agent, to, note } = input;
  project.handovers.requireRoom();
  const ticket = input.ticket && ownTicket(project, input.ticket, agent).id;
  const named = input.claims.map((id) => ownClaim(project, id, agent));
  const offered = unique([...named, ...project.claims.ofTicket(ticket ?? '')]);
  const held = offered
    .filter((claim) => !isBareLease(claim) && (ticket === undefined || claim.ticket !== ticket))
    .map(({ id, paths, files, locks, mode, intent, ttlSeconds }) => {
      return { id, paths, files, locks, mode, intent, ttlSeconds };
    });
  const handover: Handover = {
    id: context.newId('h'),
    agent,
    to,
    ticket,
    note,
    claims: offered.filter((claim) => !isBareLease(claim)).map(({ id }) => id),
    held: held.length > 0 && bytesOf(held) <= LIMITS.heldBytesPerHandover ? held : undefined,
    state: 'open',
    createdAtMs: context.nowMs,
  };
  return {
    answer: { handover, unknownNames: project.agents.unknown([to], agent) },
    events: [rowEvent('handover.published', agent, handover, [to])],
  };
};

const takeHandover: Command<'handovers/take'> = (project, input, context) => {
  const { agent } = input;
  const open = openHandover(project, input.handover);
  if (!isFor(open, agent)) {
    throw new BoardcastError('not_holder', `handover ${open.id} is for ${open.to}`);
  }
  const ended = open.claims.filter((id) => project.claims.get(id)?.agent !== open.agent);
  const before = ticketToMove(project, open, agent, ended.length > 0);
  const ofTicket = project.claims.ofTicket(before?.id ?? '');
  const live = open.claims.filter((id) => !ended.includes(id));
  const moving = new Set([
    ...live.map((id) => project.claims.require(id)),
    ...ofTicket.filter((claim) => claim.agent === open.agent && !isBareLease(claim)),
  ]);
  requireNoneBehind(project, moving, agent);
  // A person renews nothing, and without a ticket only the claim shows that the work is theirs.
  const term = input.person && !before ? { ttlSeconds: LIMITS.leaseSeconds } : {};
  const moved = [...moving].map((claim) => {
    // A ticket that stays behind must not be able to end a claim that has left it.
    const ticket = claim.ticket === open.ticket ? claim.ticket : undefined;
    return renewed(
      { ...claim, ...term, agent, ticket, fence: context.nextAfter(project.fence.last) },
      context,
    );
  });

  // A bare lease doesn't move: a person, or a taker that wants none, would not renew it.
  const dropped = ofTicket.filter((claim) => claim.agent !== agent && isBareLease(claim));
  const isFree = (request: ClaimRequest): boolean =>
    project.waiters.rivalsOf(request).length === 0 &&
    project.claims.rivalsOf(request).every((it) => moving.has(it) || dropped.includes(it));
  const wanted: ClaimRequest[] = (open.held ?? [])
    .filter(({ id }) => ended.includes(id))
    .map(({ id: _id, ...hold }) => ({ ...hold, ...term, agent }));
  const isLate = ended.length > 0 || (before !== undefined && before.assignee === undefined);
  const status = isLate && before?.status === 'todo' ? 'doing' : before?.status;
  if (before && status !== before.status) requireUnblocked(project, before);
  if (before && ofTicket.length === dropped.length) {
    const paths = pathsClaim(before, agent, TIMES.leaseSeconds);
    const wantsPaths = isLate && before.paths.length > 0;
    if (wantsPaths) wanted.unshift(paths);
    const wantsLease =
      input.lease !== false && !input.person && (status === 'doing' || status === 'review');
    if (wantsLease && !(wantsPaths && isFree(paths))) {
      wanted.push(bareLease(before, agent, TIMES.leaseSeconds));
    }
  }
  const granted = wanted.filter(isFree).map((request) => newClaim(project, request, context));
  const unclaimed = wanted
    .filter((request) => !isFree(request))
    .flatMap(({ paths, files, locks }) => [...paths, ...files, ...locks]);

  const changes = {
    status,
    assignee: agent,
    handedFrom: unique([...(before?.handedFrom ?? []), open.agent]).filter((by) => by !== agent),
    person: input.person || undefined,
  };
  const revision = before && revise(before, changes, agent, context);
  const claims = [...moved, ...granted];
  // Those that had ended are held under new ids.
  const held = claims.filter((claim) => !isBareLease(claim)).map(({ id }) => id);
  const { answer: handover, events = [] } = taken({ ...open, claims: held }, agent);
  return {
    answer: {
      handover,
      claims,
      ticket: revision?.ticket,
      unclaimed: unclaimed.length > 0 ? unclaimed : undefined,
      ...commentsOn(project, revision?.ticket),
    },
    events: [
      ...events,
      ...moved.map((claim) => rowEvent('claim.moved', agent, claim)),
      ...dropped.map((claim) => releaseEvent(claim, claim.agent)),
      ...granted.map((claim) => rowEvent('claim.granted', agent, claim)),
      ...(revision?.events ?? []),
    ],
  };
};

/** Whoever takes an abandoned ticket takes the handover that was left with it, and reads its note. */
export function takenWithTicket(
  project: Project,
  { id, abandonedBy }: Ticket,
  agent: string,
): Decision<Handover> | undefined {
  if (abandonedBy === undefined) return undefined;
  const left = project.handovers
    .currentOf(id)
    .findLast((open) => open.agent === abandonedBy && isFor(open, agent));
  // One that has other claims to move stays open for `handovers/take`.
  return left && (left.held ? { answer: left } : taken(left, agent));
}

const withdrawHandover: Command<'handovers/withdraw'> = (project, input) => {
  const open = openHandover(project, input.handover);
  if (open.agent !== input.agent && !input.force && !whyDead(project, open)) {
    throw new BoardcastError('not_holder', `handover ${open.id} was published by ${open.agent}`);
  }
  const handover: Handover = { ...open, held: undefined, state: 'withdrawn' };
  const told = open.agent === input.agent ? [] : [open.agent];
  return {
    answer: { handover },
    events: [rowEvent('handover.withdrawn', input.agent, handover, told)],
    isCleanup: true,
  };
};

const listHandovers: Query<'handovers/list'> = (project, input) => {
  const { handover: id, ticket: name, limit, after } = input;
  const ticket = name && (project.tickets.find(name)?.id ?? name);
  const page = pageOfRows(project.handovers.matching({ id, ticket, after }), limit);
  const handovers = page.rows.map((row) => ({ ...row, dead: whyDead(project, row) }));
  return { handovers, next: page.next };
};

/** It is worked out and not stored, since a ticket may come back. */
export function whyDead(project: Project, handover: Handover): Handover['dead'] {
  if (handover.state !== 'open' || handover.ticket === undefined) return undefined;
  const ticket = project.tickets.get(handover.ticket);
  if (!ticket) return 'removed';
  if (ticket.status === 'done') return 'done';
  return isAnothers(project, ticket, handover.agent) ? 'reassigned' : undefined;
}

function isFor({ to }: Handover, agent: string): boolean {
  return to === undefined || reaches(to, agent);
}

function taken(open: Handover, agent: string): Decision<Handover> {
  const handover: Handover = { ...open, held: undefined, state: 'taken', takenBy: agent };
  return { answer: handover, events: [rowEvent('handover.taken', agent, handover, [open.agent])] };
}

function openHandover(project: Project, id: string): Handover {
  const handover = project.handovers.require(id);
  if (handover.state === 'open') return handover;
  const by = handover.takenBy === undefined ? '' : ` by ${handover.takenBy}`;
  throw new BoardcastError('not_holder', `handover ${id} was ${handover.state}${by}`);
}

function ticketToMove(
  project: Project,
  { id, agent, ticket: ticketId }: Handover,
  taker: string,
  hasLostClaims: boolean,
): Ticket | undefined {
  if (ticketId === undefined) return undefined;
  const ticket = project.tickets.require(ticketId);
  if ([agent, taker].every((name) => isAnothers(project, ticket, name))) {
    throw heldByAnother(ticket);
  }
  if (ticket.status !== 'done' || !hasLostClaims) return ticket;
  const message = `the ticket of handover ${id} is done; withdraw the handover`;
  throw new BoardcastError('claim_conflict', message, { holders: [] });
}

function requireNoneBehind(project: Project, moving: Set<Claim>, taker: string): void {
  const rivals = [...moving].flatMap((claim) =>
    project.claims.rivalsOf({ ...claim, agent: taker }),
  );
  const holders = unique(rivals).filter((rival) => !moving.has(rival));
  if (holders.length === 0) return;
  const ids = holders.map((claim) => claim.id).join(', ');
  const message = `a claim to move meets ${ids}, which would stay behind; hand over all or release`;
  throw new BoardcastError('claim_conflict', message, { holders });
}

const noteOf: Wording = ({ data, to }) => {
  const { note, ticket } = data as Handover;
  return to ? { words: note, about: ticket, note } : note;
};

function openRow(project: Project, id: string): OpenHandover | undefined {
  const handover = project.handovers.get(id);
  if (handover?.state !== 'open') return undefined;
  const { agent, to, ticket, createdAtMs } = handover;
  return { id, agent, to, ticket, createdAtMs, dead: whyDead(project, handover) };
}

export const HANDOVERS: Rules = {
  tables: (undo) => ({ handovers: new Handovers(undo) }),
  commands: {
    'handovers/publish': publishHandover,
    'handovers/take': takeHandover,
    'handovers/withdraw': withdrawHandover,
  },
  queries: { 'handovers/list': listHandovers },
  signals: { 'handover.published': noteOf, 'handover.taken': noteOf, 'handover.withdrawn': noteOf },
  lists: {
    handovers: {
      noun: 'handover',
      ids: ({ handovers }) => handovers.pending(),
      rowOf: openRow,
      alsoChanged: ({ handovers }, { kind, subject = '', changed }) =>
        kind.startsWith('ticket.') && (changed?.some(isMove) ?? true)
          ? handovers.currentOf(subject)
          : undefined,
    },
  },
  spare: [longEnded(({ handovers }) => handovers)],
};
