import { BoardcastError, type Call, type CallInput } from '../../client/index.js';
import { queueLock } from '../../domain/landings/landing.js';
import { LIMITS } from '../../protocol/limits.js';
import { oneLine } from '../../protocol/text.js';
import type { Commit } from './history.js';

export interface Stage {
  call: Call;
  /** The pause between two steps. */
  beat: () => Promise<void>;
}

/** A commit on its way across the board. */
export interface Work {
  commit: Commit;
  ticket: string;
  reviewer: string;
  claim?: string | undefined;
  review?: string;
  landing?: string;
}

type Report = Omit<CallInput<'landings/report'>, 'landing' | 'clone' | 'fence'>;

/** With the landing queue's worker, which is played too: no check runs, and git is not touched. */
interface QueueStage extends Stage {
  report: (work: Work, report: Report) => Promise<unknown>;
}

const CLONE = 'demo';
const WORKER = 'queue@demo';
const WORK_AT_ONCE = 3;
const TICKETS_AHEAD = 4;

/** Long enough to join the queue. A wait that times out keeps its place. */
export const JOIN_QUEUE_SECONDS = 0.01;

/** Plays the commits as overlapping work that lands, and returns the last, which is left queued. */
export async function replay(
  given: Stage,
  commits: readonly Commit[],
  onStep: (step: 'started' | 'landed', commit: Commit) => Promise<void>,
): Promise<Work | undefined> {
  const stage = await withQueue(given);
  const planned: Work[] = [];
  const underWay: Work[] = [];
  const finishAllBut = async (kept: number): Promise<void> => {
    for (const work of underWay.splice(0, underWay.length - kept)) {
      await finish(stage, work);
      await onStep('landed', work.commit);
    }
  };

  for (const [index, commit] of commits.entries()) {
    for (const next of commits.slice(planned.length, index + TICKETS_AHEAD)) {
      planned.push(await plan(stage, next, planned, reviewerOf(next, commits)));
    }
    const work = planned[index];
    if (!work) break;
    await onStep('started', commit);
    const isStarted = await start(stage, work);
    const earlier = underWay.at(-1);
    if (earlier) await askForReview(stage, earlier);
    if (!(await claim(stage, work, JOIN_QUEUE_SECONDS)) || !isStarted) {
      await finishAllBut(0);
      if (!isStarted) await start(stage, work);
      await claim(stage, work, 1);
    }
    underWay.push(work);
    await finishAllBut(WORK_AT_ONCE - 1);
  }
  await finishAllBut(1);
  if (underWay[0]) await askForReview(stage, underWay[0]);
  return underWay[0];
}

async function withQueue(stage: Stage): Promise<QueueStage> {
  const { claim } = await stage.call('claims/acquire', {
    agent: WORKER,
    locks: [queueLock(CLONE)],
    intent: 'Works the landing queue',
    ttlSeconds: LIMITS.leaseSeconds,
  });
  const worker = { agent: WORKER, clone: CLONE, fence: claim.fence };
  const report: QueueStage['report'] = ({ landing = '' }, standing) =>
    stage.call('landings/report', { ...worker, landing, ...standing });
  return { ...stage, report };
}

/** The next other author in the history, since nobody approves their own work. */
function reviewerOf(commit: Commit, commits: readonly Commit[]): string {
  const index = commits.indexOf(commit);
  const around = [...commits.slice(index), ...commits.slice(0, index)];
  return around.find(({ author }) => author !== commit.author)?.author ?? 'reviewer@demo';
}

async function plan(
  { call }: Stage,
  commit: Commit,
  earlier: readonly Work[],
  reviewer: string,
): Promise<Work> {
  const base = earlier.findLast((work) =>
    work.commit.files.some((file) => commit.files.includes(file)),
  );
  const { ticket } = await call('tickets/create', {
    agent: commit.author,
    title: commit.subject,
    body: commit.files.map((file) => `- \`${oneLine(file)}\``).join('\n') || undefined,
    priority: commit.files.length > 5 ? 1 : 2,
    paths: commit.areas,
    dependsOn: base ? [base.ticket] : [],
    fields: { commit: commit.hash },
  });
  return { commit, ticket: ticket.id, reviewer };
}

async function start({ call, beat }: Stage, { commit, ticket }: Work): Promise<boolean> {
  const { author: agent, subject: intent, areas: paths, hash: name } = commit;
  await call('peers/announce', { agent, intent, paths, name });
  const taken = await unlessHeld(
    call('tickets/update', { agent, ticket, status: 'doing', progress: 0.2 }),
  );
  await beat();
  return taken !== undefined;
}

async function claim({ call, beat }: Stage, work: Work, waitSeconds: number): Promise<boolean> {
  const { author: agent, subject: intent, files } = work.commit;
  if (files.length === 0) return true;
  const granted = await unlessHeld(call('claims/acquire', { agent, intent, files, waitSeconds }));
  work.claim = granted?.claim.id;
  if (granted) await call('tickets/update', { agent, ticket: work.ticket, progress: 0.6 });
  await beat();
  return granted !== undefined;
}

async function askForReview({ call, beat, report }: QueueStage, work: Work): Promise<void> {
  const { ticket, reviewer } = work;
  const { author: agent, subject, hash: commit } = work.commit;
  await call('tickets/update', { agent, ticket, progress: 0.9 });
  const queued = { agent, ticket, branch: `work/${commit}`, commit, clone: CLONE };
  work.landing = (await call('landings/request', queued)).landing.id;
  const { review } = await call('reviews/request', { agent, subject, reviewer, commit, ticket });
  work.review = review.id;
  await report(work, { state: 'queued', cause: 'approval', reason: 'it needs 1 approval' });
  await beat();
}

async function finish({ call, beat, report }: QueueStage, work: Work): Promise<void> {
  const { ticket, reviewer, review, claim } = work;
  const { author: agent, hash } = work.commit;
  if (review !== undefined) {
    await call('reviews/answer', { agent: reviewer, review, verdict: 'approve', commit: hash });
  }
  await report(work, { state: 'checking' });
  await beat();
  await report(work, { state: 'landed', landedAs: hash });
  await call('tickets/update', { agent, ticket, progress: 1 });
  // Two commits of one author to the same files share a claim, and at a slow pace a lease runs out.
  if (claim !== undefined) await unless('not_found', call('claims/release', { agent, claim }));
  await call('peers/withdraw', { agent, name: hash });
  await beat();
}

export function unlessHeld<Answer>(answer: Promise<Answer>): Promise<Answer | undefined> {
  return unless('claim_conflict', answer);
}

async function unless<Answer>(
  code: BoardcastError['code'],
  answer: Promise<Answer>,
): Promise<Answer | undefined> {
  try {
    return await answer;
  } catch (error) {
    if (error instanceof BoardcastError && error.code === code) return undefined;
    throw error;
  }
}
