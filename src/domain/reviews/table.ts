import { type NewEvent, rowEvent } from '../../journal/decision.js';
import { Table } from '../../journal/table.js';
import { LIMITS } from '../../protocol/limits.js';
import { isSameAgent } from '../../protocol/names.js';
import type { Change, FeedEvent, Review } from '../../protocol/rows.js';
import { clip, oneLine } from '../../protocol/text.js';
import { isSameCommit, shortCommit } from '../landings/landing.js';
import { Requests } from '../requests.js';

declare module '../../journal/project.js' {
  interface Project {
    reviews: Reviews;
    diffs: Diffs;
  }
}

const SUBJECT_CHARACTERS = 120;

export class Reviews extends Requests<Review> {
  readonly name = 'reviews';
  protected readonly noun = 'review';
  readonly #byCommit = this.index(({ commit }) => commit && shortCommit(commit));

  isPending({ state, stale }: Review): boolean {
    return state === 'open' && !stale;
  }

  protected isCurrent({ stale }: Review): boolean {
    return !stale;
  }

  protected addresseeOf({ reviewer }: Review): string | undefined {
    return reviewer;
  }

  ofCommit(commit: string): Review[] {
    return this.#byCommit.all(shortCommit(commit)).filter((review) => isOf(review, commit));
  }
}

/** The change of each review, under the review's id. It is apart, so that no list carries it. */
export class Diffs extends Table<{ id: string; change: Change }> {
  readonly name = 'diffs';
  protected readonly noun = 'diff';
  readonly kept = this.retain({
    rows: LIMITS.requestsPerProject,
    bytes: LIMITS.diffBytesPerProject,
  });

  protected fold({ kind, subject: id = '', data }: FeedEvent): void {
    if (kind === 'diff.attached') this.set(id, { id, change: data as Change });
  }
}

export function isOf({ commit }: Review, other: string | undefined): boolean {
  return commit !== undefined && other !== undefined && isSameCommit(commit, other);
}

/** Of one commit's reviews, oldest first. A call for changes cancels the approvals before it. */
export function approversIn(reviews: Review[], author: string): string[] {
  let approvers: string[] = [];
  for (const { verdict, answeredBy = '' } of reviews) {
    const isCounted = [author, ...approvers].some((name) => isSameAgent(name, answeredBy));
    if (verdict === 'changes') approvers = [];
    else if (verdict === 'approve' && !isCounted) approvers.push(answeredBy);
  }
  return approvers;
}

/** Makes reviews stale. Who still owed a verdict is told, unless asked again. */
export function supersede(reviews: Review[], agent: string, askedAgain?: string): NewEvent[] {
  return reviews.map((old) => {
    const stale = { ...old, stale: true };
    const isOwed = old.state === 'open' && ![undefined, askedAgain].includes(old.reviewer);
    if (!isOwed) return rowEvent('review.superseded', agent, stale);
    const summary = `${clip(oneLine(old.subject), SUBJECT_CHARACTERS)} (${old.id}) needs no verdict`;
    return { ...rowEvent('review.superseded', agent, stale, [old.reviewer]), summary };
  });
}
