// Makes claims follow git: a file is claimed when it is edited, held while it is dirty, and freed
// once it is clean again, by a commit or by undoing the change.
import { existsSync, lstatSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { BoardcastClient, Claim } from '../client/index.js';
import { unique } from '../common/collections.js';
import { TIMES } from '../protocol/limits.js';
import { claimFiles, type HeldFile, heldByOthers, isForEdit, release } from './board.js';
import { type Status, statusOf } from '../git/run.js';
import type { Worktree } from '../git/worktree.js';
import { areKin } from './sessions.js';
import { type Edit, readState, updateState } from './state.js';

export interface Changes {
  status: Status;
  /** The dirty files that no hook has seen as they are now. */
  files: string[];
  /** The only files that were looked at, if not all were. */
  among?: string[];
}

/** Of one shell call. Beyond that it is build output that nobody has told git to ignore. */
const MOST_FILES_CLAIMED = 5_000;
const REPLAYING = ['MERGE_HEAD', 'REBASE_HEAD'];

/** One agent's work in one worktree. */
export class Checkout {
  readonly client: BoardcastClient;
  readonly worktree: Worktree;
  readonly agent: string;

  constructor(client: BoardcastClient, worktree: Worktree) {
    this.client = client;
    this.worktree = worktree;
    this.agent = client.agent ?? '';
  }

  /** Claims the files that a tool is about to write: all of them, or none if one is held. */
  async beforeEdit(files: string[]): Promise<HeldFile[]> {
    await this.#freeOthers(files);
    const pendingUntilMs = Date.now() + TIMES.leaseSeconds * 1_000;
    const held = await this.#claim(this.agent, files, { pendingUntilMs });
    if (held.length > 0 && files.length > 1) await this.afterEdit(files);
    return held;
  }

  /** The tool may have failed, or have put a file back as it was. */
  async afterEdit(files: string[]): Promise<void> {
    this.#stamp((edit) => files.includes(edit.file) && areKin(edit.agent, this.agent));
    await this.#freeClean(this.worktree.root, await statusOf(this.worktree.root, files), files);
  }

  /** Notes the edits that have been written, so that the shell call is not taken for their author. */
  beforeShell(): void {
    this.#stamp((edit) => edit.pendingUntilMs !== undefined && !isPending(edit));
  }

  /** What has changed since a time, by whatever means: anywhere, or among the known edits. */
  async changesSince(sinceMs: number, isAmongEdits = false): Promise<Changes> {
    const { root, gitFolder } = this.worktree;
    const among = isAmongEdits ? this.#edits().map(({ file }) => file) : undefined;
    const status = await statusOf(root, among);
    const known = new Map(this.#edits().map((edit) => [edit.file, edit]));
    const isReplaying = REPLAYING.some((name) => existsSync(join(gitFolder, name)));
    const isNew = (file: string): boolean => {
      const edit = known.get(file);
      const isAnothersTool = edit?.pendingUntilMs && !areKin(edit.agent, this.agent);
      if (isAnothersTool || edit?.stamp === stampOf(root, file)) return false;
      return changedAtMs(join(root, file)) >= sinceMs;
    };
    const files = status.dirty
      // What a merge has staged by itself is not this agent's work.
      .filter(({ file, isUnstaged }) => (isUnstaged || !isReplaying) && isNew(file))
      .map(({ file }) => file)
      .slice(0, MOST_FILES_CLAIMED);
    return { status, files, among };
  }

  /** Frees what is clean, claims what has changed, and returns those files that are another's. */
  async follow({ status, files, among }: Changes, claims?: Claim[]): Promise<HeldFile[]> {
    const hasFreed = await this.#freeClean(this.worktree.root, status, among);
    await this.#freeOthers(files);
    return this.#claim(this.agent, files, {
      isWritten: true,
      claims: hasFreed ? undefined : claims,
    });
  }

  /** Frees the files that have been committed or put back, whoever did it. */
  async freeClean(): Promise<void> {
    const { root } = this.worktree;
    const files = this.#edits().map(({ file }) => file);
    if (files.length > 0) await this.#freeClean(root, await statusOf(root, files), files);
  }

  /** Renews the claims on this session's dirty files, and takes again any that has ended. */
  async hold(): Promise<void> {
    await this.freeClean();
    await this.#claimAgain(this.#edits().filter(({ agent }) => areKin(agent, this.agent)));
  }

  /** The turn is over, so an edit that has not been written by now was declined. */
  endTurn(): void {
    this.#stamp((edit) => edit.agent === this.agent && edit.pendingUntilMs !== undefined);
  }

  /** Takes over the files of sessions that are over, and of a subagent that has finished. */
  async inherit(subagent?: string): Promise<void> {
    const isLeft = ({ agent, isOrphan }: Edit): boolean => isOrphan === true || agent === subagent;
    await this.#release(this.#edits().filter((edit) => isLeft(edit) && edit.agent !== this.agent));
    this.#change(isLeft, () => ({ agent: this.agent, isOrphan: false, pendingUntilMs: undefined }));
    await this.hold();
  }

  /** Frees this session's files, and leaves them to the next session here. */
  async leave(): Promise<void> {
    const isOwn = ({ agent }: Edit): boolean => areKin(agent, this.agent);
    const edits = this.#edits().filter(isOwn);
    this.#change(isOwn, () => ({ isOrphan: true }));
    await this.#release(edits);
  }

  /** Those of the files that this agent may not commit. */
  async heldAmong(files: string[]): Promise<HeldFile[]> {
    await this.#freeOthers(files);
    return heldByOthers(this.client, this.agent, files);
  }

  /** Whether the holder's own edit of the file lies in this worktree. */
  isEditedHere({ file, claim }: HeldFile): boolean {
    return this.#edits().some((edit) => edit.claim === claim.id && edit.file.normalize() === file);
  }

  async #claim(
    agent: string,
    files: string[],
    {
      pendingUntilMs,
      isWritten,
      claims,
    }: { pendingUntilMs?: number; isWritten?: boolean; claims?: Claim[] },
  ): Promise<HeldFile[]> {
    if (files.length === 0) return [];
    const { root } = this.worktree;
    const { own, held } = await claimFiles(this.client, agent, files, claims);
    const refused = new Set(held.map(({ file }) => file));
    updateState(this.worktree, (state) => {
      const here = new Map(state.edits.filter((e) => e.root === root).map((e) => [e.file, e]));
      for (const file of files) {
        if (refused.has(file) && !isWritten) continue;
        const [known, claim, stamp] = [here.get(file), own.get(file), stampOf(root, file)];
        const ownership = claim && isForEdit(claim) ? { agent: claim.agent, claim: claim.id } : {};
        const edit = { root, file, agent, stamp, claim: undefined, ...ownership, pendingUntilMs };
        if (!known) state.edits.push(edit);
        else Object.assign(known, refused.has(file) ? { stamp } : { ...edit, isOrphan: false });
      }
    });
    return held;
  }

  /** Unlike `#claim`, it takes no note of how the files have changed. */
  async #claimAgain(edits: Edit[]): Promise<void> {
    for (const agent of unique(edits.map((edit) => edit.agent))) {
      const files = edits.filter((edit) => edit.agent === agent).map(({ file }) => file);
      const { own } = await claimFiles(this.client, agent, unique(files));
      updateState(this.worktree, (state) => {
        for (const edit of state.edits) {
          const claim = edit.agent === agent ? own.get(edit.file) : undefined;
          if (claim && isForEdit(claim))
            Object.assign(edit, { agent: claim.agent, claim: claim.id });
        }
      });
    }
  }

  /** The holder may have committed where no hook saw it, such as in a person's terminal. */
  async #freeOthers(files: string[]): Promise<void> {
    const wanted = new Set(files);
    const edits = readState(this.worktree).edits.filter(
      ({ file, agent, claim }) => claim && wanted.has(file) && !areKin(agent, this.agent),
    );
    for (const root of unique(edits.map((edit) => edit.root))) {
      const among = edits.filter((edit) => edit.root === root).map(({ file }) => file);
      const status = existsSync(join(root, '.git'))
        ? await statusOf(root, among)
        : { dirty: [], askedAtMs: Infinity };
      await this.#freeClean(root, status, among);
    }
  }

  /** Says whether any was clean. */
  async #freeClean(
    root: string,
    { dirty, askedAtMs }: Omit<Status, 'head'>,
    among?: string[],
  ): Promise<boolean> {
    const [stillDirty, asked] = [new Set(dirty.map(({ file }) => file)), among && new Set(among)];
    const { edits } = readState(this.worktree);
    const isClean = (edit: Edit): boolean =>
      edit.root === root &&
      (asked?.has(edit.file) ?? true) &&
      !stillDirty.has(edit.file) &&
      !isPending(edit) &&
      // Git may have looked just before a tool wrote it.
      !isBetween(changedAtMs(join(root, edit.file)), askedAtMs, Date.now());
    const clean = edits.filter(isClean);
    if (clean.length === 0) return false;

    // A claim may cover other files too, or the same file in another worktree.
    const ending = new Set(clean.map(({ claim }) => claim));
    const staying = edits.filter((edit) => edit.claim && ending.has(edit.claim) && !isClean(edit));
    const kept = new Set(staying.map(({ claim, file }) => `${claim} ${file}`));
    const freed = clean.filter(({ claim, file }) => !kept.has(`${claim} ${file}`));
    await this.#release(freed);
    updateState(this.worktree, (state) => {
      state.edits = state.edits.filter((edit) => !isClean(edit));
    });
    if (freed.length > 0) await this.#claimAgain(staying);
    return true;
  }

  async #release(edits: Edit[]): Promise<void> {
    const holders = new Map(edits.map(({ claim, agent }) => [claim, agent]));
    await Promise.all([...holders].flatMap(([id, by]) => (id ? release(this.client, by, id) : [])));
  }

  #stamp(isMeant: (edit: Edit) => boolean): void {
    this.#change(isMeant, ({ root, file }) => ({
      stamp: stampOf(root, file),
      pendingUntilMs: undefined,
    }));
  }

  #change(isMeant: (edit: Edit) => boolean, to: (edit: Edit) => Partial<Edit>): void {
    if (!this.#edits().some(isMeant)) return;
    updateState(this.worktree, ({ edits }) => {
      for (const edit of edits) {
        if (edit.root === this.worktree.root && isMeant(edit)) Object.assign(edit, to(edit));
      }
    });
  }

  #edits(): Edit[] {
    return readState(this.worktree).edits.filter(({ root }) => root === this.worktree.root);
  }
}

function isPending({ root, file, stamp, pendingUntilMs = 0 }: Edit): boolean {
  return Date.now() < pendingUntilMs && stamp === stampOf(root, file);
}

function stampOf(root: string, file: string): string {
  try {
    const { ctimeMs, size } = lstatSync(join(root, file));
    return `${ctimeMs} ${size}`;
  } catch {
    return 'absent';
  }
}

/** For a file that was deleted, its folder tells. */
function changedAtMs(path: string): number {
  try {
    return lstatSync(path).ctimeMs;
  } catch {
    return changedAtMs(dirname(path));
  }
}

function isBetween(timeMs: number, fromMs: number, untilMs: number): boolean {
  return fromMs < timeMs && timeMs <= untilMs + 1;
}
