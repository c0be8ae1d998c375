import { unique } from '../../common/collections.js';
import { normalizeFiles } from '../../paths/spelling.js';
import { BoardcastError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import type { Claim } from '../../protocol/rows.js';
import { type Command, type NewEvent, type Query, rowEvent } from '../decision.js';
import { pageOf } from '../paging.js';
import type { Project } from '../project.js';
import { renewed } from './acquire.js';

const ENTRIES_REPEATED_IN_A_CHECK = 100_000;

export function ownClaim(project: Project, id: string, agent: string): Claim {
  const claim = project.claims.require(id);
  if (claim.agent === agent) return claim;
  throw new BoardcastError('not_holder', `claim ${id} is held by ${claim.agent}`);
}

export function releaseEvent(claim: Claim, agent: string): NewEvent {
  if (claim.agent === agent) return rowEvent('claim.released', agent, claim);
  const taken = { ...claim, forced: true, releasedBy: agent };
  return rowEvent('claim.released', agent, taken, [claim.agent]);
}

export const renew: Command<'claims/renew'> = (project, { agent, claims: ids }, context) => {
  const claims = unique(ids).map((id) => renewed(ownClaim(project, id, agent), context));
  const events = claims.map((claim) => rowEvent('claim.renewed', agent, claim));
  return { answer: { claims }, events };
};

export const release: Command<'claims/release'> = (project, { agent, claim: id, force }) => {
  const wanted =
    id === undefined
      ? project.claims.ofAgent(agent)
      : [force ? project.claims.require(id) : ownClaim(project, id, agent)];
  const claims = asManyAsFit(wanted);
  return {
    answer: {
      released: claims.map((claim) => claim.id),
      remaining: wanted.length - claims.length || undefined,
    },
    events: claims.map((claim) => releaseEvent(claim, agent)),
  };
};

function asManyAsFit(claims: Claim[]): Claim[] {
  // An event, with its share of the answer, is less than twice the size of the claim in it.
  let bytes = 0;
  return claims.filter((claim, index) => {
    bytes += 2 * Buffer.byteLength(JSON.stringify(claim));
    return index === 0 || bytes < LIMITS.transactionBytes;
  });
}

export const check: Query<'claims/check'> = ({ claims }, { agent, files, fence }) => {
  if (fence !== undefined && !claims.ofAgent(agent).some((claim) => claim.fence === fence)) {
    throw new BoardcastError('not_holder', `${agent} holds no claim with fence ${fence}`);
  }
  // A wide claim that blocks many files would be repeated into an answer of gigabytes.
  let entries = 0;
  const shown = (claim: Claim): Claim => {
    entries += claim.paths.length + claim.files.length;
    return entries > ENTRIES_REPEATED_IN_A_CHECK ? { ...claim, paths: [], files: [] } : claim;
  };
  const blocked = normalizeFiles(files, 'files').flatMap((file) =>
    claims
      .meeting({ paths: [], files: [file] })
      .filter((claim) => claim.agent !== agent && claim.mode === 'exclusive')
      .map((claim) => ({ file, claim: shown(claim) })),
  );
  return { blocked };
};

export const listClaims: Query<'claims/list'> = (project, { holder, ...paging }) => {
  const isWanted = (claim: Claim): boolean => holder === undefined || claim.agent === holder;
  const { rows, next } = pageOf(project.claims, paging, isWanted);
  return { claims: rows, next };
};
