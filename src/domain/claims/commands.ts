import { unique } from '../../common/collections.js';
import { BoardcastError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import type { Claim } from '../../protocol/rows.js';
import { bytesOf, type Command, type Query, rowEvent } from '../../journal/decision.js';
import { pageOf, pageOfRows } from '../../journal/paging.js';
import type { Project } from '../../journal/project.js';
import { giveBack } from '../tickets/revise.js';
import { releaseEvent, renewed } from './acquire.js';

export function ownClaim(project: Project, id: string, agent: string): Claim {
  const claim = project.claims.require(id);
  if (claim.agent === agent) return claim;
  throw new BoardcastError('not_holder', `claim ${id} is held by ${claim.agent}`);
}

export const renew: Command<'claims/renew'> = (project, { agent, claims: ids }, context) => {
  const claims = unique(ids).map((id) => renewed(ownClaim(project, id, agent), context));
  // The writer would refuse it too, but only after spelling out what may be a gigabyte.
  const limit = LIMITS.transactionBytes;
  if (asManyAsFit(claims, limit).length < claims.length) {
    const message = `these claims are over the limit of ${limit / 1024} KiB; renew fewer at a time`;
    throw new BoardcastError('too_large', message, { limit });
  }
  const events = claims.map((claim) => rowEvent('claim.renewed', agent, claim));
  return { answer: { claims }, events };
};

export const release: Command<'claims/release'> = (project, input, context) => {
  const { agent, claim: id, force, ifHolder } = input;
  const wanted =
    id === undefined
      ? project.claims.withoutTicket(agent)
      : [force ? project.claims.require(id) : ownClaim(project, id, agent)];
  const moved = ifHolder !== undefined && wanted.find((claim) => claim.agent !== ifHolder);
  if (moved) {
    const message = `claim ${moved.id} is held by ${moved.agent}, not by ${ifHolder}`;
    throw new BoardcastError('version_conflict', message, { claim: moved });
  }
  // An event, with its share of the answer, is less than twice the size of the claim in it.
  const claims = asManyAsFit(wanted, LIMITS.transactionBytes / 2);
  const returns = claims.flatMap((claim) =>
    giveBack(project, claim, { by: agent, isAbandoned: false }, context),
  );
  return {
    answer: {
      released: claims.map((claim) => claim.id),
      returned: returns[0]?.subject,
      remaining: wanted.length - claims.length || undefined,
    },
    events: [...claims.map((claim) => releaseEvent(claim, agent)), ...returns],
  };
};

/** At least one. */
function asManyAsFit(claims: readonly Claim[], limit: number): readonly Claim[] {
  if (claims.length <= 1) return claims;
  let bytes = 0;
  const over = claims.findIndex((claim) => (bytes += bytesOf(claim)) >= limit);
  return over < 0 ? claims : claims.slice(0, Math.max(1, over));
}

export const listClaims: Query<'claims/list'> = ({ claims }, { holder, ...paging }) => {
  const { rows, next } =
    holder === undefined
      ? pageOf(claims, paging)
      : pageOfRows(claims.index.ofAgentAfter(holder, paging.after), paging.limit, () => true);
  return { claims: rows, next };
};
