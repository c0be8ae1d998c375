// Tells the board what only git knows: where a ticket's work lies, and whether it has reached main.
import { join } from 'node:path';
import type { BoardcastClient, Call, CallInput, Ticket } from '../client/index.js';
import { unique } from '../common/collections.js';
import { ignore } from '../common/log.js';
import { mainBranch } from '../git/main-branch.js';
import { askGit, fieldsOf, git, statusOf } from '../git/run.js';
import {
  changedFiles,
  commitNamed,
  forkPoint,
  landedAs,
  mergeInMemory,
  patchOf,
  subjectOf,
} from '../git/work.js';
import type { Worktree } from '../git/worktree.js';
import { invalid } from '../protocol/errors.js';
import { HASH, shortCommit } from '../domain/landings/landing.js';
import { LIMITS } from '../protocol/limits.js';
import type { OperationName, Output } from '../protocol/operations/index.js';
import type { Change, Work } from '../protocol/rows.js';
import { clip, someOf } from '../protocol/text.js';
import { nameOf } from '../domain/tickets/ticket.js';
import { type HeldFile, heldByOthers } from './board.js';
import { changedAtMs, TICK_MS } from './compare.js';
import { boardOf, shortHash, usualName } from './identity.js';
import { actAsOne } from './sessions.js';
import { settingsOf, sharedFileOf } from './settings.js';
import { readState, updateState } from './state.js';

/** The board is told what git says before any of these, since their answers depend on it. */
const ABOUT_WORK =
  /^(tickets\/(take|update|list)|blackboard\/|reviews\/|landings\/|handovers\/publish|claims\/release)/;

/** The same in each of its worktrees. */
export function cloneName(worktree: Worktree): string {
  const { commonFolder } = worktree;
  const root = commonFolder.replace(/[\\/]\.git$/, '');
  return usualName({ root, gitFolder: commonFolder, commonFolder });
}

/** As `withGit`, where the client's board is that of the worktree. Elsewhere git has nothing to say. */
export function callsIn(client: BoardcastClient, worktree: Worktree | undefined): Call {
  return worktree && isBoardOf(client, worktree) ? withGit(client, worktree) : client.call;
}

export function isBoardOf({ url, project }: BoardcastClient, worktree: Worktree): boolean {
  return !!sharedFileOf(worktree) && boardOf(worktree, { url }).project === project;
}

/** Calls for a program in a worktree, which fills in and checks what the server can't: commits. */
export function withGit(client: BoardcastClient, worktree: Worktree): Call {
  return async (name, given, options) => {
    const asked = given as { project?: string; agent?: string; status?: string };
    const isOwnBoard = (asked.project ?? client.project) === client.project;
    if (!isOwnBoard || !ABOUT_WORK.test(name)) return client.call(name, given, options);
    const agent = asked.agent ?? client.agent ?? '';
    const recording = recordWork(client, worktree, agent);
    // What isn't known doesn't pass. But a board can be read, and a ticket taken, without git.
    const isVital =
      name === 'landings/request' || (name === 'tickets/update' && asked.status === 'done');
    const own = await (isVital ? recording : recording.catch(() => []));
    const filled = await FILLERS[name]?.(worktree, given as never, own);
    const answer = await client.call(name, { ...given, ...filled }, options);
    if (name !== 'tickets/take') return answer;
    const { buildsOn, ...taken } = answer as Output<'tickets/take'>;
    const warning = await lackOf(worktree, buildsOn);
    return { ...taken, ...(warning && { warning }) } as typeof answer;
  };
}

type Filler<Name extends OperationName> = (
  worktree: Worktree,
  given: CallInput<Name>,
  own: Ticket[],
) => Promise<Partial<CallInput<Name>>>;

const FILLERS: { [Name in OperationName]?: Filler<Name> } = {
  async 'landings/request'(worktree, given, own) {
    const commit = await requireCommit(worktree, given.commit ?? 'HEAD');
    const ticket = given.ticket ?? ticketOf(own, commit)?.id;
    if (await landedOnAny(worktree, commit, await mainTips(worktree))) {
      throw invalid('commit', `main has all of ${shortCommit(commit)}; commit your work first`);
    }
    return {
      commit,
      ticket,
      branch: given.branch ?? (await branchName(worktree)),
      subject: clip(await subjectOf(worktree, commit), LIMITS.summaryCharacters) || undefined,
      clone: cloneName(worktree),
    };
  },

  async 'reviews/request'(worktree, given, own) {
    const named = own.find(({ id, key }) => [id, key].includes(given.ticket ?? ''));
    // Another's ticket has its commit on the board, and uncommitted work has none.
    if (given.commit === undefined && given.ticket !== undefined && !named?.work?.commit) return {};
    const commit =
      given.commit === undefined
        ? (named?.work?.commit ?? (await commitNamed(worktree, 'HEAD')))
        : await requireCommit(worktree, given.commit);
    if (commit === undefined) return {};
    const ticket = given.ticket ?? own.find(({ work }) => work?.commit === commit)?.id;
    const [tip] = await mainTips(worktree).catch(() => []);
    return { commit, ticket, change: given.change ?? (await changeOf(worktree, commit, tip)) };
  },

  // A reviewer in another clone may not have the commit, and still name it.
  'reviews/answer': async (worktree, { commit }) =>
    commit === undefined || HASH.test(commit)
      ? {}
      : { commit: await requireCommit(worktree, commit) },
};

function ticketOf(own: Ticket[], commit: string): Ticket | undefined {
  const fitting = own.filter(({ work }) => work?.commit === commit);
  const [ticket, ...others] = fitting.length > 0 ? fitting : own.filter(isDoing);
  if (others.length === 0) return ticket;
  const names = [ticket as Ticket, ...others].map(nameOf);
  throw invalid('ticket', `name the one that this commit finishes: ${someOf(names)}`);
}

async function requireCommit(worktree: Worktree, name: string): Promise<string> {
  const commit = await commitNamed(worktree, name);
  if (commit) return commit;
  throw invalid('commit', `there is no commit ${JSON.stringify(name)} in this clone`);
}

/** What a commit would bring to main, for a reviewer who has no git. */
export async function changeOf(
  worktree: Worktree,
  commit: string,
  tip: string | undefined,
): Promise<Change | undefined> {
  const fork = tip && (await forkPoint(worktree, commit, tip));
  // Of a commit that is on main already, its own change is shown.
  const base = fork?.startsWith(commit) ? await commitNamed(worktree, `${commit}^`) : fork;
  if (!base) return undefined;
  const [files, whole] = await Promise.all([
    changedFiles(worktree, base, commit),
    patchOf(worktree, base, commit),
  ]);
  let diff = whole.slice(0, LIMITS.diffBytes);
  while (Buffer.byteLength(JSON.stringify(diff)) > LIMITS.diffBytes) {
    diff = diff.slice(0, diff.length * 0.9);
  }
  const isCut = diff.length < whole.length || files.length > LIMITS.filesInReview || undefined;
  if (diff.length < whole.length) diff = diff.slice(0, diff.lastIndexOf('\n') + 1);
  return { files: files.slice(0, LIMITS.filesInReview), diff, isCut };
}

async function lackOf(
  worktree: Worktree,
  buildsOn: Output<'tickets/take'>['buildsOn'] = [],
): Promise<string | undefined> {
  const lacking: string[] = [];
  for (const { ticket, commit } of buildsOn) {
    if (!(await landedAs(worktree, commit, 'HEAD')))
      lacking.push(`${ticket} (${shortCommit(commit)})`);
  }
  if (lacking.length === 0) return undefined;
  return `This branch lacks the work of ${someOf(lacking)}, which the ticket depends on and which has landed. Merge or rebase on the main branch first.`;
}

/**
 * Finishes the tickets whose work has reached main, and records on the agent's own what lies in this
 * worktree. It gives those, and asks git nothing if no ticket is concerned.
 */
export async function recordWork(
  client: BoardcastClient,
  worktree: Worktree,
  agent = client.agent ?? '',
): Promise<Ticket[]> {
  const list = async (filter: CallInput<'tickets/list'>): Promise<Ticket[]> =>
    (await client.call('tickets/list', filter)).tickets;
  const [unlanded, ...lists] = await Promise.all([
    list({ unlanded: true, limit: LIMITS.pageRows }),
    list({ assignee: agent, status: 'doing' }),
    list({ assignee: agent, status: 'review' }),
  ]);
  let own = lists.flat();
  if (unlanded.length + own.length === 0) return [];
  if (!(await commitNamed(worktree, 'HEAD'))) return own;

  const tips = await mainTips(worktree);
  const settled = await settle(client, worktree, agent, unlanded, tips);
  own = own.map((ticket) => settled.get(ticket.id) ?? ticket).filter((it) => it.status !== 'done');

  // What was handed in changes only while its agent has nothing else in hand.
  const inHand = own.some(isDoing) ? own.filter(isDoing) : own;
  if (inHand.length === 0) return own;
  const seen = await lookAt(client, worktree, agent, tips);
  const isAnothers = unlanded.some(
    (other) => other.work?.commit === seen.commit && !inHand.some(({ id }) => id === other.id),
  );
  const recorded = inHand.map(async (ticket) => {
    const commit = isAnothers && ticket.work?.commit !== seen.commit ? undefined : seen.commit;
    const work = await workOf(worktree, ticket, { ...seen, commit }, tips);
    if (!isNews(ticket, work, seen.branch, worktree.root)) return ticket;
    return (await client.call('tickets/record', { agent, ticket: ticket.id, work })).ticket;
  });
  return [...(await Promise.all(recorded)), ...own.filter((ticket) => !inHand.includes(ticket))];
}

/** Changes when the hooks have seen the agent's work change. Most tools change nothing of it. */
export function workMark(home: Worktree, agent: string, roots: string[]): string {
  const { edits, heads } = readState(home);
  const files = edits
    .filter((edit) => edit.seen && actAsOne(edit.agent, agent))
    .map(({ file }) => file);
  return shortHash(JSON.stringify([files, roots.map((root) => heads[root])]));
}

/** Git is asked of each commit once for each place where main stands. */
async function settle(
  client: BoardcastClient,
  worktree: Worktree,
  agent: string,
  unlanded: Ticket[],
  tips: string[],
): Promise<Map<string, Ticket>> {
  const { notOnMain } = readState(worktree);
  const known = new Set(notOnMain?.tips === tips.join() ? notOnMain.commits : []);
  const [settled, commits] = [new Map<string, Ticket>(), new Array<string>()];
  for (const { id, work: { commit } = {} } of unlanded) {
    if (commit === undefined) continue;
    const landed = known.has(commit) ? undefined : await landedOnAny(worktree, commit, tips);
    const input = landed && { agent, ticket: id, commit, landedAs: landed };
    if (input) settled.set(id, (await client.call('tickets/settle', input)).ticket);
    else commits.push(commit);
  }
  if (commits.some((commit) => !known.has(commit))) {
    updateState(worktree, (state) => (state.notOnMain = { tips: tips.join(), commits }));
  }
  return settled;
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

interface Seen {
  branch: string;
  /** HEAD, unless main has it. */
  commit: string | undefined;
  /** Those that no other agent holds. */
  dirty: string[];
}

async function lookAt(
  client: BoardcastClient,
  worktree: Worktree,
  agent: string,
  tips: string[],
): Promise<Seen> {
  const [branch, { head, dirty }] = await Promise.all([
    branchName(worktree),
    statusOf(worktree.root),
  ]);
  const files = dirty.map(({ file }) => file);
  const [landed, held] = await Promise.all([
    head && landedOnAny(worktree, head, tips),
    heldByOthers(client, agent, files),
  ]);
  const others = new Set(held.map(({ file }) => file));
  return {
    branch,
    commit: landed ? undefined : head,
    dirty: files.filter((file) => !others.has(file)),
  };
}

async function workOf(
  worktree: Worktree,
  ticket: Ticket,
  { branch, commit, dirty }: Seen,
  [tip]: string[],
): Promise<Work | null> {
  // What was lying about before the ticket was begun, such as the files of `init`, isn't its work.
  const { startedAtMs = 0, work: before } = ticket;
  const isIts = (file: string): boolean =>
    before?.uncommitted?.includes(file) ||
    changedAtMs(join(worktree.root, file)) >= startedAtMs - TICK_MS;
  const uncommitted = dirty.filter(isIts).slice(0, LIMITS.filesNamed);
  if (!commit && uncommitted.length === 0) return null;
  const merge =
    commit && tip ? await mergeInMemory(worktree, tip, commit).catch(ignore) : undefined;
  const orNothing = (files: string[] = []): string[] | undefined =>
    files.length > 0 ? files.slice(0, LIMITS.filesNamed) : undefined;
  return {
    branch,
    commit,
    uncommitted: orNothing(uncommitted),
    conflicts: orNothing(merge?.conflicts),
    folder: worktree.root,
  };
}

/** Work elsewhere, such as a dead agent's, is not forgotten because this worktree has none. */
function isNews(
  { work: before, status }: Ticket,
  work: Work | null,
  branch: string,
  folder: string,
): boolean {
  if (!before || before.landedAs) return work !== null;
  const isHere = before.branch === branch && (before.folder ?? folder) === folder;
  if (isHere) return JSON.stringify(work) !== JSON.stringify(before);
  return status === 'doing' && work !== null && (!!work.commit || !before.commit);
}

/** Where main stands, as far as this clone has seen. With `push`, only a remote's counts. */
async function mainTips(worktree: Worktree): Promise<string[]> {
  const { refs } = await mainBranch(worktree.root);
  const remote = refs.filter((ref) => ref.startsWith('refs/remotes/'));
  const counted = settingsOf(worktree).land?.push && remote.length > 0 ? remote : refs;
  return unique((await askGit(worktree.root, ['rev-parse', ...counted])).trim().split('\n'));
}

async function landedOnAny(
  worktree: Worktree,
  commit: string,
  tips: string[],
): Promise<string | undefined> {
  return (await Promise.all(tips.map((tip) => landedAs(worktree, commit, tip)))).find(Boolean);
}

async function branchName({ root }: Worktree): Promise<string> {
  return (await askGit(root, ['branch', '--show-current'])).trim() || 'HEAD';
}

function isDoing({ status }: Ticket): boolean {
  return status === 'doing';
}
