// Compares what git shows now with the edits that agents hold. Every event comes here, and nothing
// else decides that a file is claimed or freed. It changes nothing: `Checkout` acts on its findings.
import { existsSync, lstatSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { getOrCreate } from '../common/collections.js';
import {
  autostashesOf,
  filesBetween,
  type Move,
  movesSince,
  replayOf,
  type Stash,
  stashedFiles,
  stashesOf,
} from '../git/history.js';
import { type DirtyFile, type Status, statusOf } from '../git/run.js';
import { nearestWorktree, within, type Worktree } from '../git/worktree.js';
import { TIMES } from '../protocol/limits.js';
import { shortHash } from './identity.js';
import { actAsOne, answersFor } from './sessions.js';
import { type Edit, readState, type State } from './state.js';

export interface Occasion {
  /**
   * - `aside`: at any moment, even in the middle of a commit. It believes nothing but commits.
   * - `before` the agent's tool, or at its start: what has happened to its files is not its doing.
   * - `after` its tool, whose doing is whatever has happened since `sinceMs`.
   * - `stop`: as `before`, and what it has let stay undone is given up.
   */
  when: 'aside' | 'before' | 'after' | 'stop';
  /** The files to look at, if not all. */
  among?: string[];
  /** Files that have become dirty since then are the agent's. */
  sinceMs?: number;
  /** The tool that announced its edit of them has now written them, or never will. */
  endsEdit?: true;
}

export interface Findings {
  status: Status;
  /** Each edit that is no longer as it was noted, with what it is now. Nothing if it is settled. */
  changes: Map<Edit, Edit | undefined>;
  /** What the agent has written, and must claim. */
  written: string[];
  /** The edits that were overwritten, stashed or undone, but not by their agent, as they are now. */
  harmed: Edit[];
  /** The agent's own edits whose change is still there, in the worktree or in a stash. */
  standing: string[];
}

/** Of one shell call. Beyond that it is build output that nobody has told git to ignore. */
const MOST_FILES_CLAIMED = 5_000;
const LARGEST_READ = 256 * 1_024;
/** A file's times come from a clock that lags by up to a tick of the kernel. */
export const TICK_MS = 10;

export async function compare(
  worktree: Worktree,
  agent: string,
  { when, among, sinceMs = Infinity, endsEdit }: Occasion,
): Promise<Findings> {
  const { root } = worktree;
  const isThere = existsSync(join(root, '.git'));
  const status = isThere
    ? await statusOf(root, among)
    : { head: undefined, dirty: [], askedAtMs: Infinity };
  const state = readState(worktree);
  const asked = among && new Set(among);
  const isAsked = ({ file }: { file: string }): boolean => asked?.has(file) ?? true;
  const dirty = new Map(status.dirty.filter(isAsked).map((each) => [each.file, each]));
  const edits = state.edits.filter((edit) => edit.root === root && isAsked(edit));
  const found: Findings = { status, changes: new Map(), written: [], harmed: [], standing: [] };
  const history = new History(worktree);

  const isRecent = (file: string): boolean => changedAtMs(join(root, file)) >= sinceMs - TICK_MS;
  const isOwn = (edit: Edit): boolean => actAsOne(edit.agent, agent);
  /** Whether the agent's tool may have done it. A stash is dropped without a touch of the file. */
  const isSuspect = ({ file, absence }: Edit): boolean =>
    when === 'after' && (absence === 'stashed' || isRecent(file));
  const isAnnounced = ({ pendingUntilMs = 0 }: Edit): boolean => Date.now() < pendingUntilMs;
  const isPending = (edit: Edit): boolean =>
    isAnnounced(edit) && !(when === 'stop' ? edit.agent === agent : endsEdit && isOwn(edit));
  const othersAtWork = callsUnderWay(state).filter((call) => !actAsOne(call.agent, agent));
  /** Every worktree can reach the stash. */
  const isAlone = ({ absence }: Edit): boolean =>
    !othersAtWork.some((call) => call.root === root || absence === 'stashed');

  function judgeDirty(edit: Edit): void {
    const marks = marksOf(root, edit.file, edit);
    const isChanged = marks.digest !== edit.digest;
    const isOwnersTurn =
      isAnnounced(edit) ||
      othersAtWork.some((call) => call.root === root && actAsOne(call.agent, edit.agent));
    const isWritten = isChanged && isSuspect(edit) && (isOwn(edit) || !isOwnersTurn);
    if (isOwn(edit)) found.standing.push(edit.file);
    if (isChanged && !isWritten && (when === 'aside' || !isOwn(edit))) return;
    const pendingUntilMs = !isChanged && isPending(edit) ? edit.pendingUntilMs : undefined;
    const isAsSeen = edit.seen && edit.seen.head === status.head && !edit.absence;
    if (isAsSeen && marks.stamp === edit.stamp && pendingUntilMs === edit.pendingUntilMs) return;

    const seen = { atMs: status.askedAtMs - TICK_MS, head: status.head };
    const now = { ...edit, ...marks, seen, absence: undefined, pendingUntilMs };
    found.changes.set(edit, now);
    // What a tool announced was claimed a moment ago.
    if (isWritten && !isAnnounced(edit)) found.written.push(edit.file);
    if (isWritten && !isOwn(edit) && edit.seen && !edit.isRefused) found.harmed.push(now);
  }

  async function judgeClean(edit: Edit): Promise<unknown> {
    const { file, seen, absence, stamp } = edit;
    const settle = (): unknown => found.changes.set(edit, undefined);
    const isUntouched = stamp === stampOf(root, file);
    const changedMs = changedAtMs(join(root, file));
    const isAfterGitLooked = changedMs > status.askedAtMs && changedMs <= Date.now() + 1;
    if (isAfterGitLooked || (isUntouched && isPending(edit))) return;
    // To be clean with the same content is to be committed.
    if (!isThere || !seen || edit.isRefused || (isUntouched && !absence)) return settle();

    const [stash, isCommitted] = await Promise.all([history.stashOf(edit), history.has(edit)]);
    if (stash && isOwn(edit)) found.standing.push(file);
    if (isCommitted && !stash) return settle();
    if (when === 'aside' || !(isOwn(edit) || isSuspect(edit))) return;

    const isOwnDoing = answersFor(agent, edit.agent) && when === 'after' && isAlone(edit);
    const now: Edit = { ...edit, absence: stash ? 'stashed' : 'lost', stash: stash ?? edit.stash };
    if (absence === now.absence && edit.stash === now.stash) {
      if (absence === 'lost' && when === 'stop' && isAlone(edit)) settle();
      // Its agent came upon the loss while this tool was still running.
      else if (!isOwn(edit) && when === 'after' && isRecent(file)) found.harmed.push(edit);
    } else if (isOwnDoing && !stash) settle();
    else {
      found.changes.set(edit, now);
      if (!isOwnDoing) found.harmed.push(now);
    }
  }

  /** A reset to another commit makes files dirty without touching them. */
  async function newlyDirty(unknown: DirtyFile[]): Promise<string[]> {
    const before = state.heads[root];
    const hasMoved = when === 'after' && before !== undefined && before !== status.head;
    const moved = new Set(hasMoved ? await filesBetween(worktree, before).catch(() => []) : []);
    // What a merge or a rebase has staged by itself is not this agent's work.
    const replayedAtMs = replayOf(worktree)?.atMs ?? 0;
    return unknown
      .filter(({ file, isUnstaged }) => isUnstaged || changedAtMs(join(root, file)) > replayedAtMs)
      .map(({ file }) => file)
      .filter((file) => isRecent(file) || moved.has(file));
  }

  for (const edit of edits) if (dirty.has(edit.file)) judgeDirty(edit);
  await Promise.all(edits.filter(({ file }) => !dirty.has(file)).map(judgeClean));
  for (const { file } of edits) dirty.delete(file);
  if (dirty.size > 0 && sinceMs < Infinity) {
    found.written.push(...(await newlyDirty([...dirty.values()])).slice(0, MOST_FILES_CLAIMED));
  }
  return found;
}

/** Asks git each question once, of the repository that a file is in, which may be a submodule. */
class History {
  readonly #worktree: Worktree;
  readonly #stashes = new Map<string, Promise<Stash[]>>();
  readonly #stashed = new Map<string, Promise<Set<string>>>();
  readonly #moves = new Map<string, Promise<Move[]>>();

  constructor(worktree: Worktree) {
    this.#worktree = worktree;
  }

  /** The stash that has taken the edit since it was last seen. */
  async stashOf(edit: Edit): Promise<string | undefined> {
    const { repository, file, seenAtMs } = this.#placeOf(edit);
    const listed = await getOrCreate(this.#stashes, repository.root, () => stashesOf(repository));
    for (const { commit, madeAtMs } of [...autostashesOf(repository), ...listed]) {
      // One that was applied, and not dropped, has given the change back.
      if (commit === edit.stash) return edit.absence && commit;
      if (madeAtMs < seenAtMs) continue;
      const read = async (): Promise<Set<string>> =>
        new Set(await stashedFiles(repository, commit));
      if ((await getOrCreate(this.#stashed, commit, read)).has(file)) return commit;
    }
    return undefined;
  }

  /** Whether the file was committed from its worktree since the edit was last seen. */
  async has(edit: Edit): Promise<boolean> {
    const { repository, file, seenAtMs } = this.#placeOf(edit);
    const read = (): Promise<Move[]> => movesSince(repository, seenAtMs);
    const moves = await getOrCreate(this.#moves, `${seenAtMs} ${repository.root}`, read);
    // Within the second in which it was seen, only the commit tells which moves came later.
    const then = moves.findIndex(
      ({ atMs, commit }) => atMs <= seenAtMs + 1_000 && commit === edit.seen?.head,
    );
    return moves.slice(0, then < 0 ? undefined : then).some(({ files }) => files.includes(file));
  }

  #placeOf({ root, file, seen }: Edit): { repository: Worktree; file: string; seenAtMs: number } {
    const repository = nearestWorktree(dirname(join(root, file))) ?? this.#worktree;
    const seenAtMs = Math.floor((seen?.atMs ?? 0) / 1_000) * 1_000;
    return { repository, file: within(repository.root, join(root, file)) ?? file, seenAtMs };
  }
}

/** A call that the user declined or interrupted is never said to be over. */
function callsUnderWay({ calls }: State): State['calls'] {
  const sinceMs = Date.now() - TIMES.leaseSeconds * 1_000;
  return calls.filter(({ isOver, startedAtMs }) => !isOver && startedAtMs > sinceMs);
}

/** Tools such as pre-commit take a change away and put it back, so a new stamp proves no change. */
export function marksOf(root: string, file: string, known?: Edit): Pick<Edit, 'stamp' | 'digest'> {
  const stamp = stampOf(root, file);
  if (stamp === known?.stamp) return { stamp, digest: known.digest };
  try {
    const stats = lstatSync(join(root, file));
    const isRead = stats.isFile() && stats.size <= LARGEST_READ;
    return { stamp, digest: isRead ? shortHash(readFileSync(join(root, file))) : stamp };
  } catch {
    return { stamp, digest: stamp };
  }
}

export function stampOf(root: string, file: string): string {
  try {
    const { ctimeMs, size, ino } = lstatSync(join(root, file));
    return `${ctimeMs} ${size} ${ino}`;
  } catch {
    return 'absent';
  }
}

/** For a file that was deleted, its folder tells. */
export function changedAtMs(path: string): number {
  try {
    return lstatSync(path).ctimeMs;
  } catch {
    return changedAtMs(dirname(path));
  }
}
