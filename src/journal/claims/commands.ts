import { getOrCreate, unique } from '../../common/collections.js';
import { normalizeFiles } from '../../paths/spelling.js';
import { BoardcastError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import type { Output } from '../../protocol/operations/index.js';
import type { Claim } from '../../protocol/rows.js';
import { clip } from '../../protocol/text.js';
import { bytesOf, type Command, type NewEvent, type Query, rowEvent } from '../decision.js';
import { pageOf, pageOfRows } from '../paging.js';
import type { Project } from '../project.js';
import { renewed } from './acquire.js';
import type { Hold } from './folds.js';

const ENTRIES_REPEATED_IN_A_CHECK = 100_000;
const SHORT_INTENT = 80;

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
  // The writer would refuse it too, but only after spelling out what may be a gigabyte.
  const limit = LIMITS.transactionBytes;
  if (asManyAsFit(claims, limit).length < claims.length) {
    const message = `these claims are over the limit of ${limit / 1024} KiB; renew fewer at a time`;
    throw new BoardcastError('too_large', message, { limit });
  }
  const events = claims.map((claim) => rowEvent('claim.renewed', agent, claim));
  return { answer: { claims }, events };
};

export const release: Command<'claims/release'> = (project, input) => {
  const { agent, claim: id, force, ifHolder } = input;
  const wanted =
    id === undefined
      ? project.claims.ofAgent(agent)
      : [force ? project.claims.require(id) : ownClaim(project, id, agent)];
  const moved = wanted.find((claim) => claim.agent !== (ifHolder ?? claim.agent));
  if (moved) {
    const message = `claim ${moved.id} is held by ${moved.agent}, not by ${ifHolder}`;
    throw new BoardcastError('version_conflict', message, { claim: moved });
  }
  // An event, with its share of the answer, is less than twice the size of the claim in it.
  const claims = asManyAsFit(wanted, LIMITS.transactionBytes / 2);
  return {
    answer: {
      released: claims.map((claim) => claim.id),
      remaining: wanted.length - claims.length || undefined,
    },
    events: claims.map((claim) => releaseEvent(claim, agent)),
  };
};

/** At least one. */
function asManyAsFit(claims: readonly Claim[], limit: number): readonly Claim[] {
  if (claims.length <= 1) return claims;
  let bytes = 0;
  const over = claims.findIndex((claim) => (bytes += bytesOf(claim)) >= limit);
  return over < 0 ? claims : claims.slice(0, Math.max(1, over));
}

export const check: Query<'claims/check'> = ({ claims }, { agent, files, fence }) => {
  if (fence !== undefined && claims.withFence(fence)?.agent !== agent) {
    throw new BoardcastError('not_holder', `${agent} holds no claim with fence ${fence}`);
  }
  const shown = shortening();
  const blocked: Output<'claims/check'>['blocked'] = [];
  for (const file of normalizeFiles(files, 'files')) {
    // What would refuse a shared claim of the file is just that: others' exclusive claims.
    const hold: Hold = { agent, paths: [], files: [file], locks: [], mode: 'shared' };
    const rivals =
      blocked.length < LIMITS.rowsPerCheck
        ? claims.rivalsOf(hold)
        : [claims.index.lastRivalOf(hold)].filter((claim) => claim !== undefined);
    for (const claim of rivals) blocked.push({ file, claim: shown(claim) });
  }
  return { blocked };
};

/** A large claim that blocks many files would be repeated into an answer of gigabytes. */
function shortening(): (claim: Claim) => Claim {
  const sizes = new Map<Claim, { whole: number; bare: number }>();
  let [entries, bytes] = [0, 0];
  return (claim) => {
    const bare = { ...claim, paths: [], files: [] };
    const size = getOrCreate(sizes, claim, () => ({ whole: bytesOf(claim), bare: bytesOf(bare) }));
    entries += claim.paths.length + claim.files.length;
    const isWhole = entries <= ENTRIES_REPEATED_IN_A_CHECK;
    bytes += isWhole ? size.whole : size.bare;
    if (bytes <= LIMITS.checkBytes) return isWhole ? claim : bare;
    return { ...bare, locks: [], intent: claim.intent && clip(claim.intent, SHORT_INTENT) };
  };
}

export const listClaims: Query<'claims/list'> = ({ claims }, { holder, ...paging }) => {
  const { rows, next } =
    holder === undefined
      ? pageOf(claims, paging)
      : pageOfRows(claims.index.ofAgentAfter(holder, paging.after), paging.limit, () => true);
  return { claims: rows, next };
};
