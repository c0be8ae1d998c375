// Makes the board's claims follow git, by what `compare` finds.
import type { BoardcastClient, Claim } from '../client/index.js';
import { getOrCreate, unique } from '../common/collections.js';
import { ignore } from '../common/log.js';
import { type Worktree, worktreesOf } from '../git/worktree.js';
import { TIMES } from '../protocol/limits.js';
import { someOf } from '../protocol/text.js';
import {
  claimFiles,
  type Claiming,
  type HeldFile,
  heldByOthers,
  isForEdit,
  release,
  succeed,
} from './board.js';
import { compare, type Findings, marksOf, type Occasion, stampOf } from './compare.js';
import { usualName } from './identity.js';
import { actAsOne, answersFor, isAlive, numberOf } from './sessions.js';
import { type Edit, readState, type ShellCall, updateState } from './state.js';

/** One agent's work in one worktree. */
export class Checkout {
  readonly client: BoardcastClient;
  readonly worktree: Worktree;
  readonly agent: string;
  /** Whether it may have told its own agent of a loss or a ticket, so that there is news to take. */
  hasReported = false;

  constructor(client: BoardcastClient, worktree: Worktree) {
    this.client = client;
    this.worktree = worktree;
    this.agent = client.agent ?? '';
  }

  /** Everybody's. */
  get edits(): Edit[] {
    return readState(this.worktree).edits.filter(({ root }) => root === this.worktree.root);
  }

  async reconcile(occasion: Occasion): Promise<Findings & { held: HeldFile[] }> {
    const found = await compare(this.worktree, this.agent, occasion);
    return { ...found, held: await this.act(found) };
  }

  /** Looks again at some edits, in whichever worktree each lies. Returns those that were harmed. */
  async recheck(when: Occasion['when'], edits: Edit[]): Promise<Edit[]> {
    const harmed: Edit[] = [];
    for (const [root, among] of filesBy(edits, (edit) => edit.root)) {
      harmed.push(...(await this.at(root).reconcile({ when, among })).harmed);
    }
    return harmed;
  }

  /** Reports, frees and claims. Returns the files that the agent has written, and another holds. */
  async act(
    { status, changes, written, harmed, standing }: Findings,
    claims?: Claim[],
  ): Promise<HeldFile[]> {
    const fresh = new Set(changes.values());
    await this.#report(harmed.filter((edit) => fresh.has(edit)));
    const settled = [...changes.keys()].filter((edit) => !changes.get(edit));
    // A claim may cover other files too, or the same file in another worktree.
    const [ended, ending] = [new Set(settled.map(keyOf)), new Set(settled.map((it) => it.claim))];
    const staying = readState(this.worktree).edits.filter(
      (edit) => edit.claim && ending.has(edit.claim) && !ended.has(keyOf(edit)),
    );
    const kept = new Set(staying.map(({ claim, file }) => `${claim} ${file}`));
    const freed = settled.filter(({ claim, file }) => !kept.has(`${claim} ${file}`));
    await this.#release(freed);

    // Another hook may have noted something newer meanwhile.
    const next = new Map([...changes].map(([edit, now]) => [JSON.stringify(edit), now]));
    this.#change(
      (edit) => next.has(JSON.stringify(edit)),
      (edit) => next.get(JSON.stringify(edit)),
    );
    // Whoever held a file when the agent changed it may have finished since.
    const unclaimed = this.#own().filter((edit) => edit.isRefused && standing.includes(edit.file));
    await this.#claimAgain([...(freed.length > 0 ? staying : []), ...unclaimed]);
    await this.#freeOthers(written);
    const seen = { atMs: status.askedAtMs, head: status.head };
    return this.#claim(written, { seen }, freed.length > 0 ? undefined : claims);
  }

  /** Notes that a line for the shell is about to run, and which files it was allowed to commit. */
  async beginCall(key: string, checked: string[]): Promise<void> {
    await this.#catchUp(this.#own());
    const { worktree, agent } = this;
    const call = { key, agent, root: worktree.root, startedAtMs: Date.now(), checked };
    updateState(worktree, (state) => {
      const sinceMs = call.startedAtMs - TIMES.leaseSeconds * 1_000;
      state.calls = [...state.calls.filter((it) => !it.isOver || it.startedAtMs > sinceMs), call];
    });
  }

  /** A stop ends calls too, since no hook follows one that the user declined. */
  endCalls(isMeant: (call: ShellCall) => boolean): void {
    updateState(this.worktree, ({ calls }) => {
      for (const call of calls) if (isMeant(call)) call.isOver = true;
    });
  }

  /** Claims the files that a tool is about to write: all of them, or none if one is held. */
  async beforeEdit(files: string[]): Promise<HeldFile[]> {
    const known = this.#own().filter(({ file }) => files.includes(file));
    await Promise.all([this.#catchUp(known), this.#freeOthers(files)]);
    const pendingUntilMs = Date.now() + TIMES.leaseSeconds * 1_000;
    const held = await this.#claim(files, { pendingUntilMs });
    if (held.length > 0 && files.length > 1) {
      await this.reconcile({ when: 'before', among: files, endsEdit: true });
    }
    return held;
  }

  /** Looks at the known edits, or with `sinceMs` at all, and renews the claims on those that stand. */
  async hold(when: Occasion['when'], sinceMs?: number): Promise<void> {
    const among = sinceMs === undefined ? this.edits.map(({ file }) => file) : undefined;
    if (among?.length === 0) return;
    const standing = new Set((await this.reconcile({ when, among, sinceMs })).standing);
    await this.#claimAgain(this.#own().filter(({ file }) => standing.has(file)));
  }

  /** Takes over others' edits. Unless they are `vouched` for, only what is still dirty counts. */
  async inherit(isLeft: (edit: Edit) => boolean, isVouched = false): Promise<void> {
    await this.#release(this.edits.filter(isLeft));
    this.#change(isLeft, (edit) => ({
      ...edit,
      ...(!isVouched && { seen: undefined, absence: undefined }),
      agent: this.agent,
      claim: undefined,
      pendingUntilMs: undefined,
    }));
  }

  /** Frees this session's files. They stay noted, for when it resumes or the next one starts here. */
  async leave(): Promise<void> {
    const own = this.#own();
    this.endCalls(({ agent }) => this.#isOwn(agent));
    this.#change(
      ({ agent }) => this.#isOwn(agent),
      (edit) => ({ ...edit, claim: undefined }),
    );
    await this.#release(own);
  }

  /** Those of the files that this agent may not commit. */
  async heldAmong(files: string[]): Promise<HeldFile[]> {
    await this.#freeOthers(files);
    return heldByOthers(this.client, this.agent, files);
  }

  /**
   * Ends the claims that are in the way only because a conversation of this worktree died with them,
   * and says whether there were any. Until they are in the way they wait for it to resume. A name
   * that the user gave outlasts its conversations, and a person's commands go by the first one's.
   */
  async takeOver(held: HeldFile[]): Promise<boolean> {
    if (held.length === 0) return false;
    const { sessions } = readState(this.worktree);
    const isLive = (name: string): boolean =>
      sessions.some((each) => answersFor(each.agent, name) && isAlive(each));
    const locals = sessions.filter(({ agent }) => numberOf(agent, usualName(this.worktree)) > 0);
    const isLeft = (claim: Claim): boolean =>
      !isLive(claim.agent) &&
      locals.some(
        ({ agent, asked }) =>
          answersFor(agent, claim.agent) &&
          (isForEdit(claim) || claim.ticket !== undefined || asked?.includes(claim.id)),
      );
    const claims = new Map(held.map(({ claim }) => [claim.id, claim]));
    const left = isLive(this.agent) ? [...claims.values()].filter(isLeft) : [];
    for (const claim of left) await succeed(this.client, claim, this.agent).catch(ignore);
    this.hasReported ||= left.length > 0;
    return left.length > 0;
  }

  /** Whether the holder's own edit of the file lies in this worktree. */
  isEditedHere({ file, claim }: HeldFile): boolean {
    return this.edits.some(
      (edit) => actAsOne(edit.agent, claim.agent) && edit.file.normalize() === file,
    );
  }

  /** The same agent's view of another worktree of the repository, which may have been deleted. */
  at(root: string): Checkout {
    if (root === this.worktree.root) return this;
    const worktree = worktreesOf(this.worktree).find((each) => each.root === root);
    return new Checkout(this.client, worktree ?? { ...this.worktree, root });
  }

  /** So that a tool is not taken for the author of what has happened before it. Mostly nothing has. */
  async #catchUp(edits: Edit[]): Promise<void> {
    const touched = edits.filter(({ root, file, stamp }) => stamp !== stampOf(root, file));
    await this.recheck('before', touched);
  }

  /** The holder may have committed where no hook saw it, such as in a person's terminal. */
  async #freeOthers(files: string[]): Promise<void> {
    if (files.length === 0) return;
    const wanted = new Set(files);
    const edits = readState(this.worktree).edits.filter(
      ({ file, agent, claim }) => claim && wanted.has(file) && !this.#isOwn(agent),
    );
    await this.recheck('aside', edits);
  }

  async #claimFiles(agent: string, files: string[], claims?: Claim[]): Promise<Claiming> {
    const first = await claimFiles(this.client, agent, files, claims);
    const isFreed = this.#isOwn(agent) && (await this.takeOver(first.held));
    return isFreed ? claimFiles(this.client, agent, files) : first;
  }

  async #claim(
    files: string[],
    note: Pick<Edit, 'seen' | 'pendingUntilMs'>,
    claims?: Claim[],
  ): Promise<HeldFile[]> {
    if (files.length === 0) return [];
    const { root } = this.worktree;
    const { own, held } = await this.#claimFiles(this.agent, files, claims);
    const refused = new Set(held.map(({ file }) => file));
    const marks = files.map((file) => ({ file, ...marksOf(root, file) }));
    updateState(this.worktree, ({ edits }) => {
      const here = new Map(edits.filter((it) => it.root === root).map((it) => [it.file, it]));
      for (const mark of marks) {
        const [known, isRefused] = [here.get(mark.file), refused.has(mark.file.normalize())];
        if (isRefused && (known || !note.seen)) continue;
        const holder = { agent: this.agent, claim: undefined, ...holderOf(own.get(mark.file)) };
        const edit = { root, ...mark, ...holder, isRefused, ...note };
        // This change is not the one that was lost, nor the one that another agent left.
        const isFresh = known && (known.absence === 'lost' || !this.#isOwn(known.agent));
        if (!known) edits.push(edit);
        else Object.assign(known, isFresh && { absence: undefined, seen: undefined }, edit);
      }
    });
    return held;
  }

  /** Renews each under its own agent's name, and takes again any claim that has ended. */
  async #claimAgain(edits: Edit[]): Promise<void> {
    for (const [agent, files] of filesBy(edits, (edit) => edit.agent)) {
      const { own, held } = await this.#claimFiles(agent, unique(files));
      const refused = new Set(held.map(({ file }) => file));
      updateState(this.worktree, (state) => {
        for (const edit of state.edits) {
          const [claim, isRefused] = [own.get(edit.file), refused.has(edit.file.normalize())];
          if (edit.agent !== agent || !(claim || isRefused)) continue;
          Object.assign(edit, { claim: undefined, ...holderOf(claim), isRefused });
        }
      });
    }
  }

  /** By the inbox, which wakes an idle agent and keeps the news for one that is away. */
  async #report(harmed: Edit[]): Promise<void> {
    const fateOf = ({ absence, stash }: Edit): string => {
      if (absence === 'stashed') return `was put in a stash (git stash apply ${stash})`;
      if (!absence) return `was changed by a command of ${this.agent}`;
      return `is gone, and is in no commit${stash ? ` (git stash apply ${stash} may bring it back)` : ''}`;
    };
    const topicOf = (edit: Edit): string => `${edit.agent} ${fateOf(edit)}`;
    for (const [topic, edit] of new Map(harmed.map((each) => [topicOf(each), each]))) {
      const files = harmed.filter((each) => topicOf(each) === topic).map(({ file }) => file);
      const text = `Boardcast's hook saw that your uncommitted work on ${someOf(files, 10)} ${fateOf(edit)}. Check it in ${edit.root}.`;
      await this.client.call('messages/send', { to: [edit.agent], text });
      this.hasReported ||= edit.agent === this.agent;
    }
  }

  async #release(edits: Edit[]): Promise<void> {
    const holders = new Map(edits.map(({ claim, agent }) => [claim, agent]));
    await Promise.all([...holders].flatMap(([id, by]) => (id ? release(this.client, by, id) : [])));
  }

  #change(isMeant: (edit: Edit) => boolean, to: (edit: Edit) => Edit | undefined): void {
    if (!this.edits.some(isMeant)) return;
    updateState(this.worktree, (state) => {
      state.edits = state.edits.flatMap((edit) =>
        edit.root === this.worktree.root && isMeant(edit) ? (to(edit) ?? []) : edit,
      );
    });
  }

  #own(): Edit[] {
    return this.edits.filter(({ agent }) => this.#isOwn(agent));
  }

  #isOwn(agent: string): boolean {
    return actAsOne(agent, this.agent);
  }
}

function filesBy(edits: Edit[], topicOf: (edit: Edit) => string): Map<string, string[]> {
  const files = new Map<string, string[]>();
  for (const edit of edits) getOrCreate(files, topicOf(edit), () => []).push(edit.file);
  return files;
}

function holderOf(claim: Claim | undefined): Partial<Edit> {
  return claim && isForEdit(claim) ? { agent: claim.agent, claim: claim.id } : {};
}

function keyOf({ root, file }: Edit): string {
  return `${root}/${file}`;
}
