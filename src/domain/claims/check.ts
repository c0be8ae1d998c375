import { getOrCreate } from '../../common/collections.js';
import type { Work } from '../../common/scheduler.js';
import { Matcher } from '../../paths/matcher.js';
import { spellFile } from '../../paths/spelling.js';
import { BoardcastError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import type { Checked, Output } from '../../protocol/operations/index.js';
import type { Claim } from '../../protocol/rows.js';
import { clip } from '../../protocol/text.js';
import { bytesOf } from '../../common/json-text.js';
import type { Project } from '../../journal/project.js';
import type { Hold } from './tables.js';

const ENTRIES_REPEATED_IN_A_CHECK = 100_000;
const SHORT_INTENT = 80;

/** It may be paused, so each file is judged by the claims of some moment during the call. */
export function* check(
  { claims }: Project,
  { agent, files, fence }: Checked<'claims/check'>,
): Work<Output<'claims/check'>> {
  const requireFence = (): void => {
    if (fence === undefined || claims.withFence(fence)?.agent === agent) return;
    throw new BoardcastError('not_holder', `${agent} holds no claim with fence ${fence}`);
  };
  requireFence();
  const matcher = new Matcher();
  const { budget } = matcher;
  const shown = shortening();
  const seen = new Set<string>();
  const blocked: Output<'claims/check'>['blocked'] = [];
  for (const [index, text] of files.entries()) {
    yield;
    requireFence();
    const file = spellFile(text, `files[${index}]`);
    if (seen.has(file)) continue;
    seen.add(file);
    // What would refuse a shared claim of the file is just that: others' exclusive claims.
    const hold: Hold = { agent, paths: [], files: [file], locks: [], mode: 'shared' };
    budget.grant(LIMITS.pathStepsPerFile);
    const rivals =
      blocked.length < LIMITS.rowsPerCheck
        ? claims.holds.rivalsOf(hold, undefined, matcher)
        : [claims.holds.lastRivalOf(hold, undefined, matcher)].filter(
            (claim) => claim !== undefined,
          );
    budget.requireUnspent('files');
    for (const claim of rivals) blocked.push({ file, claim: shown(claim) });
  }
  return { blocked };
}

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
