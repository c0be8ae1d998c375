// Works a clone's queue. All that it knows between rounds is on the board or in git, so any worker
// can go on from wherever another died.
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { BoardcastClient, CallInput, Landing } from '../client/index.js';
import { isTransient } from '../client/refusal.js';
import { ignore } from '../common/log.js';
import { counted } from '../common/wording.js';
import { askGit } from '../git/run.js';
import { commitNamed } from '../git/work.js';
import type { Worktree } from '../git/worktree.js';
import { changeOf } from '../hook/git-calls.js';
import { cloneName } from '../hook/identity.js';
import { BoardcastError, messageOf } from '../protocol/errors.js';
import { isOpen, shortCommit } from '../domain/landings/landing.js';
import { LIMITS } from '../protocol/limits.js';
import { clip, someOf } from '../protocol/text.js';
import { landBatch } from './batch.js';
import { watch, withQueueLock } from './lock.js';
import { Main, type MainState, NO_CHECK } from './main.js';
import { type Prospect, prospectOf, type Step, stepsOf } from './merging.js';
import { Workspace } from './workspace.js';

export interface WorkOptions {
  /** Ends the work at once, and a check with it. */
  signal: AbortSignal;
  /** Ends it when the batch in hand is done. */
  finish?: AbortSignal;
  note?: (line: string) => void;
  /** The board has been told something new of a landing. */
  onReport?: (landing: Landing) => void;
  /** How long the first pause lasts. Each further one is twice the last. */
  pauseMs?: number;
}

type Report = Omit<CallInput<'landings/report'>, 'landing' | 'clone' | 'fence'>;

interface Pause {
  /** Main as it was. When that differs, the pause is over. */
  state: string;
  landings: Set<string>;
  untilMs: number;
}

const BATCH_SIZE = 64;
const FIRST_PAUSE_MS = 5_000;
const LONGEST_PAUSE_MS = 10 * 60_000;
/** The board says nothing of a checkout that is tidied, or of a commit on main. */
const LOOK_AT_GIT_SECONDS = 1;
const LOOK_AT_REMOTE_SECONDS = 15;
const LOCKED_RETRIES = 10;
const LOCKED_RETRY_MS = 200;
/** Main is moved to what such a ref names. A new worker deletes them, which fences git as well. */
const PASSED = 'refs/boardcast/passed';

/** The batch no longer is what should land. The next round begins from what is true now. */
class Overtaken extends Error {}

/** Waits for the lock of the clone's queue, and works it until it is told to stop. */
export async function workQueue(
  client: BoardcastClient,
  worktree: Worktree,
  options: WorkOptions,
): Promise<void> {
  const { signal, finish = signal } = options;
  const ending = AbortSignal.any([signal, finish]);
  const [main, clone] = [await Main.of(worktree), cloneName(worktree)];
  while (!ending.aborted) {
    try {
      await withQueueLock(client, clone, ending, async (fence, lost) => {
        const turn = { ...options, signal: AbortSignal.any([signal, lost]), fence, clone };
        await new Worker(client, worktree, main, turn).work(AbortSignal.any([ending, lost]));
      });
    } catch (error) {
      if (ending.aborted) return;
      if (!(error instanceof BoardcastError)) throw error;
      const isLost = error.code === 'not_holder' || error.code === 'not_found';
      if (!isLost && !isTransient(error)) throw error;
      if (isLost) options.note?.('The lock of the queue was lost; waiting for it again.');
      else await sleep(1_000, undefined, { signal: ending }).catch(ignore);
    }
  }
}

class Worker {
  readonly #client: BoardcastClient;
  readonly #worktree: Worktree;
  readonly #main: Main;
  readonly #turn: WorkOptions & { fence: number; clone: string };
  readonly #workspace: Workspace;
  /** This clone's open landings, oldest first, as the board last had them. */
  #open = new Map<string, Landing>();
  #prospects = { tip: '', of: new Map<string, Prospect>() };
  #pause: Pause | undefined;
  #pausesInARow = 0;
  #isRemote = false;

  constructor(
    client: BoardcastClient,
    worktree: Worktree,
    main: Main,
    turn: WorkOptions & { fence: number; clone: string },
  ) {
    this.#client = client;
    this.#worktree = worktree;
    this.#main = main;
    this.#turn = turn;
    this.#workspace = new Workspace(worktree);
  }

  async work(ending: AbortSignal): Promise<void> {
    try {
      await this.#forgetPassed();
      const changed = await watch(this.#client, ending);
      for (; ; ending.throwIfAborted()) {
        this.#open = await this.#list(ending);
        if (this.#open.size > 0 && (await this.#round())) continue;
        const looking = this.#isRemote ? LOOK_AT_REMOTE_SECONDS : LOOK_AT_GIT_SECONDS;
        await changed(/^(landing|review)\./, this.#open.size > 0 ? looking : undefined);
      }
    } finally {
      this.#workspace.leave();
      const inHand = [...this.#open.values()].filter(({ state }) => state === 'checking');
      const briefly = AbortSignal.timeout(3_000);
      await this.#reportAll(inHand, { state: 'queued' }, briefly).catch(ignore);
    }
  }

  /** Says whether there may be more to do at once. A fault of git or the machine pauses the queue. */
  async #round(): Promise<boolean> {
    let state: MainState | undefined;
    try {
      state = await this.#main.look();
      this.#isRemote = state.settings.push;
      const steps = await this.#nextBatch(state);
      if (steps.length > 0) await this.#checkAndLand(state, steps);
      return steps.length > 0;
    } catch (error) {
      this.#turn.signal.throwIfAborted();
      if (error instanceof Overtaken) return true;
      if (error instanceof BoardcastError && error.code !== 'invalid') throw error;
      const all = [...this.#open.values()];
      const inHand = all.filter((landing) => landing.state === 'checking');
      await this.#pauseFor(inHand.length > 0 ? inHand : all, state, messageOf(error));
      return false;
    }
  }

  /** Tells the board where each landing stands, and gives those that are to be checked. */
  async #nextBatch(state: MainState): Promise<Step[]> {
    const { tip, settings } = state;
    const inTheWay = await this.#main.obstacles();
    const ready: Landing[] = [];
    for (const landing of this.#open.values()) {
      const prospect = await this.#prospectOf(tip, landing);
      const lacking = settings.approvals - landing.approvals.length;
      const obstacle = prospect.kind === 'clean' && !settings.push && inTheWay(prospect.files);
      if (prospect.kind !== 'clean') await this.#report(landing, this.#endOf(prospect));
      else if (!settings.check) await this.#report(landing, paused(NO_CHECK));
      else if (lacking > 0) await this.#awaitApproval(landing, tip, lacking);
      else if (obstacle) await this.#report(landing, { ...waiting('checkout'), ...obstacle });
      else if (!this.#isPaused(landing, state)) ready.push(landing);
    }
    const steps = await stepsOf(this.#worktree, tip, ready.slice(0, BATCH_SIZE));
    const chosen = steps.map(({ landing }) => landing);
    const left = ready.filter((landing) => !chosen.includes(landing));
    await this.#reportAll(left, { state: 'queued' });
    const taken = await this.#reportAll(chosen, { state: 'checking' });
    if (!taken.every(isOpen)) throw new Overtaken();
    return steps;
  }

  #endOf(prospect: Exclude<Prospect, { kind: 'clean' }>): Report {
    const { name } = this.#main;
    switch (prospect.kind) {
      case 'landed':
        return { state: 'landed', landedAs: prospect.landedAs };
      case 'missing':
        return { state: 'returned', cause: 'missing', reason: prospect.reason };
      case 'conflict': {
        const { files } = prospect;
        const theirs = this.#isRemote ? this.#main.remoteName : name;
        const reason = `it conflicts with ${name} in ${someOf(files)}; merge or rebase on ${theirs}, and land it again`;
        return { state: 'returned', cause: 'conflict', reason, files };
      }
    }
  }

  /** The board opens a review with the change, unless one is open. */
  async #awaitApproval(landing: Landing, tip: string, lacking: number): Promise<void> {
    const more = landing.approvals.length > 0 ? 'more approval' : 'approval';
    const report = { ...waiting('approval'), reason: `it needs ${counted(lacking, more)}` };
    if (isAsReported(landing, report)) return;
    const change = await changeOf(this.#worktree, landing.commit, tip);
    await this.#report(landing, { ...report, change });
  }

  async #checkAndLand(first: MainState, steps: Step[]): Promise<void> {
    let state = first;
    const names = (some: Step[]): string => someOf(some.map(({ landing }) => landing.branch));
    const rest = (): Step[] => steps.filter(({ landing }) => this.#open.has(landing.id));
    const verdict = await landBatch(steps, {
      check: async (step) => {
        const checked = rest().slice(0, step ? rest().indexOf(step) + 1 : 0);
        const { name } = this.#main;
        this.#note(step ? `Checking ${names(checked)} on ${name}…` : `Checking ${name} by itself…`);
        const commit = step?.candidate ?? state.tip;
        const failure = await this.#unlessWithdrawn(rest(), (signal) =>
          this.#workspace.check(commit, state.settings, signal),
        );
        if (failure) this.#note(`  ${failure.what}`);
        return failure;
      },
      land: async (passed) => {
        const { settings } = state;
        state = await this.#land(state, passed);
        // What has landed may have changed the rules for the rest.
        if (JSON.stringify(state.settings) !== JSON.stringify(settings)) throw new Overtaken();
      },
    });
    if (verdict.fault === 'none') return;
    const { what, output } = verdict.failure;
    if (verdict.fault === 'main') {
      const landings = rest().map(({ landing }) => landing);
      const hint = state.settings.setup ? '' : ' (in a fresh worktree, with no `init --setup`)';
      const reason = `${what} on ${this.#main.name} by itself${hint}`;
      return this.#pauseFor(landings, state, reason, output);
    }
    const reason = `${what} on its merge with ${this.#main.name}, which passes without it`;
    await this.#report(verdict.step.landing, { state: 'returned', cause: 'check', reason, output });
  }

  /** Gives main as it then stands. If we die after git has moved, the next round tells the board. */
  async #land(state: MainState, steps: Step[]): Promise<MainState> {
    const landings = steps.map(({ landing }) => landing);
    const { candidate } = steps.at(-1) as Step;
    const ref = `${PASSED}/${this.#turn.fence}`;
    await askGit(this.#worktree.root, ['update-ref', ref, candidate]);
    // The board checks the fence, and from here on refuses to withdraw them.
    const rows = await this.#reportAll(landings, { state: 'checking', candidate });
    if (!rows.every(isOpen)) throw new Overtaken();
    await this.#advance(state, ref, landings);
    await askGit(this.#worktree.root, ['update-ref', '-d', ref]);
    this.#pausesInARow = 0;

    const { name } = this.#main;
    if (state.settings.push) {
      await this.#main.follow(candidate).catch((error: unknown) => {
        this.#note(`The local ${name} was left behind: ${messageOf(error)}`);
      });
    }
    this.#note(
      `${name} is now ${shortCommit(candidate)}, with ${counted(steps.length, 'change')}.`,
    );
    await Promise.all(
      steps.map((step) =>
        this.#report(step.landing, { state: 'landed', landedAs: step.candidate }),
      ),
    );
    const after = await this.#main.look({ fetch: false });
    if (after.tip !== candidate) throw new Overtaken();
    return after;
  }

  async #advance(state: MainState, ref: string, landings: Landing[]): Promise<void> {
    for (let failures = 0; ; failures += 1) {
      try {
        return await this.#main.advance(state, ref);
      } catch (error) {
        if (!(await commitNamed(this.#worktree, ref))) throw new Overtaken();
        if ((await this.#main.look()).tip !== state.tip) {
          this.#note(`${this.#main.name} has moved meanwhile; starting again.`);
          throw new Overtaken();
        }
        const files = landings.flatMap(({ id }) => filesOf(this.#prospects.of.get(id)));
        if (!state.settings.push && (await this.#main.obstacles())(files)) throw new Overtaken();
        // Any `git status` in main's checkout holds its index for a moment.
        if (!/\.lock\b/.test(messageOf(error)) || failures === LOCKED_RETRIES) throw error;
        await sleep(LOCKED_RETRY_MS);
      }
    }
  }

  /** A long check isn't waited out for a batch that can no longer land. */
  async #unlessWithdrawn<Result>(
    steps: Step[],
    run: (signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    const over = new AbortController();
    const signal = AbortSignal.any([this.#turn.signal, over.signal]);
    const watching = async (): Promise<void> => {
      const changed = await watch(this.#client, signal);
      for (; ; await changed(/^landing\.(withdrawn|returned|landed)$/)) {
        const open = await this.#list(signal);
        if (!steps.every(({ landing }) => open.has(landing.id))) over.abort(new Overtaken());
      }
    };
    watching().catch(ignore);
    try {
      return await run(signal);
    } finally {
      over.abort();
    }
  }

  async #pauseFor(
    landings: Landing[],
    main: MainState | undefined,
    reason: string,
    output?: string,
  ): Promise<void> {
    const { pauseMs = FIRST_PAUSE_MS } = this.#turn;
    const forMs = Math.min(pauseMs * 2 ** this.#pausesInARow++, LONGEST_PAUSE_MS);
    const earlier = [...this.#open.values()].filter((landing) => this.#isPaused(landing, main));
    this.#pause = {
      state: JSON.stringify(main),
      landings: new Set([...earlier, ...landings].map(({ id }) => id)),
      untilMs: performance.now() + forMs,
    };
    await this.#reportAll(landings, { ...paused(reason), output });
  }

  /** A landing that comes during a pause is tried, since it may be the mend. */
  #isPaused({ id }: Landing, main: MainState | undefined): boolean {
    const pause = this.#pause;
    if (!pause?.landings.has(id)) return false;
    return pause.state === JSON.stringify(main) && performance.now() < pause.untilMs;
  }

  async #prospectOf(tip: string, landing: Landing): Promise<Prospect> {
    if (this.#prospects.tip !== tip) this.#prospects = { tip, of: new Map() };
    const known = this.#prospects.of;
    const prospect = known.get(landing.id) ?? (await prospectOf(this.#worktree, tip, landing));
    known.set(landing.id, prospect);
    return prospect;
  }

  async #list(signal: AbortSignal): Promise<Map<string, Landing>> {
    const query = { open: true, limit: LIMITS.pageRows };
    const { landings } = await this.#client.call('landings/list', query, {
      signal,
      retries: Infinity,
    });
    const own = landings.filter(({ clone = this.#turn.clone }) => clone === this.#turn.clone);
    return new Map(own.map((landing) => [landing.id, landing]));
  }

  #reportAll(landings: Landing[], report: Report, signal = this.#turn.signal): Promise<Landing[]> {
    setMaxListeners(0, signal);
    return Promise.all(landings.map((landing) => this.#report(landing, report, signal)));
  }

  async #report(asked: Landing, given: Report, signal = this.#turn.signal): Promise<Landing> {
    const known = this.#open.get(asked.id);
    const report = {
      ...given,
      reason: given.reason && clip(given.reason, LIMITS.noteCharacters),
      files: given.files?.slice(0, LIMITS.filesNamed),
    };
    if (known && isAsReported(known, report)) return known;
    const { clone, fence } = this.#turn;
    const prospect = report.state === 'checking' ? this.#prospects.of.get(asked.id) : undefined;
    const beneath = prospect?.kind === 'clean' ? prospect.beneath : undefined;
    const input = { landing: asked.id, clone, fence, beneath, ...report };
    const { landing } = await this.#client.call('landings/report', input, {
      signal,
      retries: Infinity,
    });
    if (isOpen(landing)) this.#open.set(landing.id, landing);
    else this.#open.delete(landing.id);
    this.#turn.onReport?.(landing);
    return landing;
  }

  async #forgetPassed(): Promise<void> {
    const { root } = this.#worktree;
    const commands = await askGit(root, ['for-each-ref', '--format=delete %(refname)', PASSED]);
    if (commands) await askGit(root, ['update-ref', '--stdin'], commands).catch(ignore);
  }

  #note(line: string): void {
    this.#turn.note?.(line);
  }
}

function waiting(cause: 'approval' | 'checkout' | 'paused'): Report {
  return { state: 'queued', cause };
}

function paused(reason: string): Report {
  return { ...waiting('paused'), reason };
}

function filesOf(prospect: Prospect | undefined): string[] {
  return prospect?.kind === 'clean' ? prospect.files : [];
}

/** A candidate is always reported, since that is where the fence is checked. */
function isAsReported(landing: Landing, report: Report): boolean {
  const gist = ({ state, cause, reason, files, candidate }: Report | Landing): string =>
    JSON.stringify([state, cause, reason, files, candidate]);
  return report.candidate === undefined && gist(landing) === gist(report);
}
