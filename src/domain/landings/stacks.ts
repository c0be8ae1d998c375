// A commit brings those beneath it to main, and some of them may have been turned down.
import type { Project } from '../../journal/project.js';
import { isSameAgent } from '../../protocol/names.js';
import type { Landing } from '../../protocol/rows.js';
import { isSameCommit, shortCommit } from './landing.js';
import type { Standing } from './table.js';

interface Outcome {
  /** Its ticket, or else its agent: a later commit of the same speaks for the earlier ones. */
  owner: string;
  refusal?: 'withdrawn' | 'rejected';
}

/** Work may build on its own refused commits, which is how they are mended, but on nobody else's. */
export function refusedBeneath(
  project: Project,
  landing: Landing,
  newestFirst: string[],
): Standing | undefined {
  const spokenFor = new Set([landing.ticket]);
  for (const commit of newestFirst) {
    for (const { owner, refusal } of outcomesOf(project, commit, landing)) {
      if (refusal && !spokenFor.has(owner)) {
        const short = shortCommit(commit);
        const reason = `it would bring ${short} along, which is other work and was ${refusal}; rebase it without ${short}, or land it after that work`;
        return { state: 'returned', cause: 'changes', reason };
      }
      spokenFor.add(owner);
    }
  }
  return undefined;
}

/** What became of a commit, the weightiest first. */
function* outcomesOf(project: Project, commit: string, above: Landing): Iterable<Outcome> {
  const review = project.reviews.ofCommit(commit).findLast(({ verdict }) => verdict);
  const landing = project.landings.ofCommit(commit).at(-1);
  const ticket = project.tickets.get(landing?.ticket ?? review?.ticket ?? '');
  if (ticket?.work?.landedAs && isSameCommit(ticket.work.commit ?? '', commit)) {
    yield { owner: ticket.id };
  }
  // Without a ticket, a review doesn't say whose work it is of.
  if (review?.ticket && review.verdict === 'changes') {
    yield { owner: review.ticket, refusal: 'rejected' };
  }
  if (landing && (landing.ticket || !isSameAgent(landing.agent, above.agent))) {
    const { ticket, agent, state, cause } = landing;
    const refusal = state === 'withdrawn' ? state : cause === 'changes' ? 'rejected' : undefined;
    yield { owner: ticket ?? `agent ${agent}`, refusal };
  }
  if (review?.ticket) yield { owner: review.ticket };
}
