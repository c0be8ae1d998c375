// Tells the board what only git knows: where a ticket's work lies, and whether it has reached main.
import { join } from 'node:path';
import type { BoardcastClient, CallInput, Ticket } from '../client/index.js';
import { unique } from '../common/collections.js';
import { ignore } from '../common/log.js';
import { branchName } from '../git/branches.js';
import { mainBranch } from '../git/main-branch.js';
import { fieldsOf, git, statusOf } from '../git/run.js';
import { changedFiles, commitNamed, forkPoint, landedOnAny, mergeInMemory } from '../git/work.js';
import { type Worktree, worktreeAt } from '../git/worktree.js';
import { asRefusal } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { Work } from '../protocol/rows.js';
import { type HeldFile, heldByOthers } from './board.js';
import { changedAtMs, TICK_MS } from './compare.js';
import { boardOf } from './identity.js';
import { settingsOf, sharedFileOf } from './settings.js';
import { type Begun, readState, updateState } from './state.js';

type Caller = Pick<BoardcastClient, 'call' | 'agent'>;

/** What lies in a worktree. */
interface Seen {
  worktree: Worktree;
  branch: string;
  /** HEAD, unless main has it. */
  commit: string | undefined;
  conflicts: string[];
  /** Those that no other agent holds. */
  dirty: string[];
}

export function isBoardOf({ url, project }: BoardcastClient, worktree: Worktree): boolean {
  return !!sharedFileOf(worktree) && boardOf(worktree, { url }).project === project;
}

/**
 * Finishes the tickets whose work has reached main, and records on the agent's own what lies in this
 * worktree. It gives those, and asks git nothing if no ticket is concerned. A caller that knows
 * which files the agent has `edited` saves the look at all the others.
 */
export async function recordWork(
  caller: Caller,
  worktree: Worktree,
  edited?: string[],
): Promise<Ticket[]> {
  const { call, agent } = caller;
  const list = async (filter: CallInput<'tickets/list'>): Promise<Ticket[]> =>
    (await call('tickets/list', filter)).tickets;
  const [unlanded, ...lists] = await Promise.all([
    list({ unlanded: true, limit: LIMITS.pageRows }),
    list({ assignee: agent, status: 'doing' }),
    list({ assignee: agent, status: 'review' }),
  ]);
  let own = lists.flat();
  if (unlanded.length + own.length === 0) return [];
  const tips = await mainTips(worktree).catch(async (error: unknown) =>
    // Before the first commit there is no main, and nothing that could be off it.
    (await commitNamed(worktree, 'HEAD')) ? Promise.reject(error) : undefined,
  );
  if (!tips) return own;
  const settled = await settle(caller, worktree, unlanded, tips);
  own = own.map((ticket) => settled.get(ticket.id) ?? ticket).filter((it) => it.status !== 'done');

  // What was handed in changes only while its agent has nothing else in hand.
  const inHand = own.some(isDoing) ? own.filter(isDoing) : own;
  if (inHand.length === 0) return own;
  const known = inHand.flatMap(({ work }) => work?.uncommitted ?? []);
  const seen = await lookAt(caller, worktree, tips, {
    among: edited && unique([...edited, ...known]),
  });
  const isAnothers = unlanded.some(
    (other) => other.work?.commit === seen.commit && !inHand.some(({ id }) => id === other.id),
  );
  const recorded = inHand.map((ticket) => {
    const isIts = !isAnothers || ticket.work?.commit === seen.commit;
    const { sinceMs } = noteBegun(worktree, ticket);
    const work = workOf(
      ticket,
      isIts ? seen : { ...seen, commit: undefined, conflicts: [] },
      sinceMs,
    );
    return isNews(ticket, work, seen) ? record(caller, ticket, work) : Promise.resolve(ticket);
  });
  return [...(await Promise.all(recorded)), ...own.filter((ticket) => !inHand.includes(ticket))];
}

/** For a ticket that was just taken. An agent that died with it could not say what it left. */
export async function recordLeavings(
  caller: Caller,
  worktree: Worktree,
  ticket: Ticket,
): Promise<Ticket> {
  const { begun } = readState(worktree);
  const last = begun.find(({ id }) => id === ticket.id);
  noteBegun(worktree, ticket);
  const attempt = ticket.attempts?.at(-1);
  if (!last || attempt?.cause !== 'abandoned' || attempt.agent !== last.agent) return ticket;
  const left = worktreeAt(last.root);
  // If another ticket was begun there since, what lies there is that one's.
  const isReused = begun.some(({ root, sinceMs }) => root === last.root && sinceMs > last.sinceMs);
  if (left?.root !== last.root || isReused) return ticket;
  const seen = await lookAt(caller, left, await mainTips(worktree), { owner: last.agent });
  const work = workOf(ticket, seen, last.sinceMs);
  return work && isNews(ticket, work, seen) ? record(caller, ticket, work) : ticket;
}

async function record({ call, agent }: Caller, { id }: Ticket, work: Work | null): Promise<Ticket> {
  return (await call('tickets/record', { agent, ticket: id, work })).ticket;
}

/** The server's clock may be ahead of the one that dates this machine's files. */
function noteBegun(worktree: Worktree, { id, assignee: agent, startedAtMs = 0 }: Ticket): Begun {
  const known = readState(worktree).begun.find((each) => each.id === id);
  if (known && known.agent === agent && known.startedAtMs === startedAtMs) return known;
  const sinceMs = Math.min(startedAtMs, Date.now());
  const begun = { id, agent, root: worktree.root, startedAtMs, sinceMs };
  updateState(worktree, (state) => {
    state.begun = [...state.begun.filter((each) => each.id !== id), begun];
  });
  return begun;
}

async function lookAt(
  caller: Caller,
  worktree: Worktree,
  tips: string[],
  { among, owner }: { among?: string[]; owner?: string },
): Promise<Seen> {
  const { head, dirty } = await statusOf(worktree.root, among);
  const files = dirty.map(({ file }) => file);
  const [landed, held] = await Promise.all([
    head && landedOnAny(worktree, head, tips),
    heldByOthers(caller, caller.agent ?? '', files),
  ]);
  const commit = landed ? undefined : head;
  const merge = commit && (await mergeInMemory(worktree, tips[0] ?? '', commit).catch(ignore));
  const others = new Set(held.filter(({ claim }) => claim.agent !== owner).map(({ file }) => file));
  return {
    worktree,
    branch: branchName(worktree) ?? 'HEAD',
    commit,
    conflicts: merge ? merge.conflicts : [],
    dirty: files.filter((file) => !others.has(file.normalize())),
  };
}

/** What was lying about before the ticket was begun, such as the files of `init`, isn't its work. */
function workOf({ work: before }: Ticket, seen: Seen, sinceMs: number): Work | null {
  const { worktree, branch, commit, conflicts, dirty } = seen;
  const isIts = (file: string): boolean =>
    before?.uncommitted?.includes(file) ||
    changedAtMs(join(worktree.root, file)) >= sinceMs - TICK_MS;
  const some = (files: string[]): string[] | undefined =>
    files.length > 0 ? files.slice(0, LIMITS.filesNamed) : undefined;
  const uncommitted = some(dirty.filter(isIts));
  if (!commit && !uncommitted) return null;
  return { branch, commit, uncommitted, conflicts: some(conflicts), folder: worktree.root };
}

/** Work elsewhere, such as a dead agent's, is not forgotten because this worktree has none. */
function isNews({ work: before, status }: Ticket, work: Work | null, seen: Seen): boolean {
  if (!before || before.landedAs) return work !== null;
  const { branch, folder = seen.worktree.root } = before;
  const isHere = branch === seen.branch && folder === seen.worktree.root;
  if (isHere) return JSON.stringify(work) !== JSON.stringify(before);
  return status === 'doing' && work !== null && (!!work.commit || !before.commit);
}

/** Git is asked of each commit once for each place where main stands. */
async function settle(
  { call, agent }: Caller,
  worktree: Worktree,
  unlanded: Ticket[],
  tips: string[],
): Promise<Map<string, Ticket>> {
  const { notOnMain } = readState(worktree);
  const known = new Set(notOnMain?.tips === tips.join() ? notOnMain.commits : []);
  const settled = new Map<string, Ticket>();
  const commits: string[] = [];
  for (const ticket of unlanded) {
    const { id, work: { commit } = {} } = ticket;
    if (commit === undefined) continue;
    const landedAs = known.has(commit) ? undefined : await landedOnAny(worktree, commit, tips);
    if (!landedAs) commits.push(commit);
    else if (!(await hasGoneOn(worktree, ticket, tips))) {
      const input = { agent, ticket: id, commit, landedAs };
      const answer = await call('tickets/settle', input).catch((error: unknown) =>
        // This token isn't believed of that agent's work, which is left to another's look.
        asRefusal(error).code === 'not_holder' ? { ticket } : Promise.reject(error),
      );
      settled.set(id, answer.ticket);
    }
  }
  if (commits.some((commit) => !known.has(commit))) {
    updateState(worktree, (state) => (state.notOnMain = { tips: tips.join(), commits }));
  }
  return settled;
}

/** Whether a ticket in progress has newer commits, of which the board has not heard yet. */
async function hasGoneOn(worktree: Worktree, ticket: Ticket, tips: string[]): Promise<boolean> {
  const { branch, commit = '' } = ticket.work as Work;
  const newest = isDoing(ticket) && (await commitNamed(worktree, `refs/heads/${branch}`));
  if (!newest || (await forkPoint(worktree, newest, commit)) !== commit) return false;
  return !(await landedOnAny(worktree, newest, tips));
}

/**
 * Leaves out the files that are staged just as their holder's finished work has them: to squash that
 * by hand is to land it, and no trespass.
 */
export async function exceptHandedIn(
  { call }: BoardcastClient,
  worktree: Worktree,
  held: HeldFile[],
): Promise<HeldFile[]> {
  let rest = held;
  for (const ticket of unique(held.flatMap(({ claim }) => claim.ticket ?? []))) {
    const [{ tickets }, { reviews }] = await Promise.all([
      call('tickets/list', { ticket, status: 'review' }),
      call('reviews/list', { ticket, limit: LIMITS.pageRows }),
    ]);
    const commit = tickets[0]?.work?.commit;
    if (!commit || reviews.some(({ state, stale }) => state === 'open' && !stale)) continue;
    const head = await commitNamed(worktree, 'HEAD');
    const merge = head && (await mergeInMemory(worktree, head, commit).catch(ignore));
    if (!merge) continue;
    const brought = new Set((await changedFiles(worktree, head, merge.tree)).map((it) => it.path));
    // With the caller's environment, which names the index that is being committed.
    const words = ['diff-index', '--cached', '--name-only', '-z', merge.tree];
    for (const file of fieldsOf(git(words, { cwd: worktree.root }))) {
      if (!merge.conflicts.includes(file)) brought.delete(file);
    }
    rest = rest.filter(({ file, claim }) => claim.ticket !== ticket || !brought.has(file));
  }
  return rest;
}

/** Where main stands, as far as this clone has seen. With `push`, only a remote's counts. */
export async function mainTips(worktree: Worktree): Promise<string[]> {
  const { refs, commitOf } = await mainBranch(worktree.root);
  const remote = refs.filter((ref) => ref.startsWith('refs/remotes/'));
  const counted = settingsOf(worktree).land?.push && remote.length > 0 ? remote : refs;
  return unique(counted.map(commitOf));
}

function isDoing({ status }: Ticket): boolean {
  return status === 'doing';
}
