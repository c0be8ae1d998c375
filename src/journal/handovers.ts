import { unique } from '../common/collections.js';
import { BoardcastError } from '../protocol/errors.js';
import type { Claim, Handover, Ticket } from '../protocol/rows.js';
import { renewed } from './claims/acquire.js';
import { ownClaim } from './claims/commands.js';
import { type Command, type Query, rowEvent } from './decision.js';
import { pageOf } from './paging.js';
import type { Project } from './project.js';
import { ownTicket, revise } from './tickets/revise.js';

export const publishHandover: Command<'handovers/publish'> = (project, input, context) => {
  const { agent, to, ticket, note } = input;
  project.handovers.requireRoom();
  const ofTicket =
    ticket === undefined ? [] : project.claims.ofTicket(ownTicket(project, ticket, agent).id);
  const named = input.claims.map((id) => ownClaim(project, id, agent));
  const claims = unique([...named, ...ofTicket].map((claim) => claim.id));
  const id = context.newId('h');
  const handover: Handover = { id, agent, to, ticket, note, claims, state: 'open' };
  return { answer: { handover }, events: [rowEvent('handover.published', agent, handover, [to])] };
};

export const takeHandover: Command<'handovers/take'> = (project, input, context) => {
  const { agent } = input;
  const open = openHandover(project, input.handover);
  if (open.to !== undefined && open.to !== agent) {
    throw new BoardcastError('not_holder', `handover ${open.id} is for ${open.to}`);
  }
  const held = open.ticket === undefined ? undefined : ownTicket(project, open.ticket, open.agent);
  const claims = claimsToMove(project, open, held, agent).map((claim) => {
    // A ticket that stays behind must not be able to end a claim that has left it.
    const ticket = claim.ticket === open.ticket ? claim.ticket : undefined;
    return renewed({ ...claim, agent, ticket, fence: context.newFence() }, context);
  });
  const handedFrom = unique([...(held?.handedFrom ?? []), open.agent]).filter((by) => by !== agent);
  const moved = held && revise(held, { assignee: agent, handedFrom }, agent, context);
  const handover: Handover = { ...open, state: 'taken', takenBy: agent };
  return {
    answer: { handover, claims, ticket: moved?.ticket },
    events: [
      rowEvent('handover.taken', agent, handover, [open.agent]),
      ...claims.map((claim) => rowEvent('claim.moved', agent, claim)),
      ...(moved?.events ?? []),
    ],
  };
};

export const withdrawHandover: Command<'handovers/withdraw'> = (project, input) => {
  const open = openHandover(project, input.handover);
  if (open.agent !== input.agent && !input.force) {
    throw new BoardcastError('not_holder', `handover ${open.id} was published by ${open.agent}`);
  }
  const handover: Handover = { ...open, state: 'withdrawn' };
  return { answer: { handover }, events: [rowEvent('handover.withdrawn', input.agent, handover)] };
};

export const listHandovers: Query<'handovers/list'> = (project, input) => {
  const { handover: id, ticket, limit, after } = input;
  const isWanted = (row: Handover): boolean => ticket === undefined || row.ticket === ticket;
  const { rows, next } = pageOf(project.handovers, { limit, after, id }, isWanted);
  return { handovers: rows, next };
};

function openHandover(project: Project, id: string): Handover {
  const handover = project.handovers.require(id);
  if (handover.state === 'open') return handover;
  const by = handover.takenBy === undefined ? '' : ` by ${handover.takenBy}`;
  throw new BoardcastError('not_holder', `handover ${id} was ${handover.state}${by}`);
}

function claimsToMove(
  project: Project,
  handover: Handover,
  ticket: Ticket | undefined,
  taker: string,
): Claim[] {
  const named = handover.claims.map((id) => {
    const claim = project.claims.get(id);
    if (claim?.agent === handover.agent) return claim;
    const message = `claim ${id} has ended or moved since the handover was published`;
    throw new BoardcastError('claim_conflict', message, { holders: claim ? [claim] : [] });
  });
  const moving = new Set([...named, ...(ticket ? project.claims.ofTicket(ticket.id) : [])]);
  const rivals = [...moving].flatMap((claim) =>
    project.claims.rivalsOf({ ...claim, agent: taker }),
  );
  const holders = unique(rivals).filter((rival) => !moving.has(rival));
  if (holders.length === 0) return [...moving];
  const ids = holders.map((claim) => claim.id).join(', ');
  const message = `a claim to move meets ${ids}, which would stay behind; hand over all or release`;
  throw new BoardcastError('claim_conflict', message, { holders });
}
