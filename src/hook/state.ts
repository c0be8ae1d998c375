// What the hooks, the bridges and the guard of one repository must know of each other. It is one
// file inside `.git`. Who holds what is the board's to say: to lose this file loses no claim.
import { mkdirSync, renameSync, rmdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { jsonOrNothing } from '../client/refusal.js';
import { textOf, type Worktree } from '../git/worktree.js';

/** A coding client's conversation. It is remembered after its end, since it may be resumed. */
export interface Session {
  agent: string;
  /** The client's own id for it. There is none while only its MCP server has spoken. */
  id?: string;
  /** Where it began, and then each other worktree that it has worked in. */
  roots: [string, ...string[]];
  /** The client's process. */
  pid: number;
  /** `cleared` where its client goes on, with another conversation. */
  end?: 'over' | 'cleared';
  isResumed?: boolean;
  /** Its start failed or was cut short, and most clients never ask again. */
  isUnbriefed?: boolean;
  /** The process of its MCP server, which takes chores off the hooks while it runs. */
  bridge?: number;
  /** The claims that it asked its MCP server for, which last as long as it does. */
  asked?: string[];
  turn?: Turn;
  startedAtMs: number;
  renewedAtMs: number;
}

/** A file that an agent has changed in a worktree, or is about to. */
export interface Edit {
  root: string;
  file: string;
  agent: string;
  /** Changes whenever the file is written. */
  stamp: string;
  /** Changes with its content. */
  digest: string;
  /** Since when git has shown it dirty as it is, and on which commit. Nothing if it has yet to. */
  seen?: { atMs: number; head?: string };
  /** Why it is clean, though it was neither committed nor undone by its agent. */
  absence?: 'stashed' | 'lost';
  /** The stash that has it, or last had. */
  stash?: string;
  /** The claim that ends with this edit. There is none for a file inside a claim that was asked for. */
  claim?: string;
  /** Another agent holds the file. */
  isRefused?: boolean;
  /** A tool has yet to write it, so being clean is no reason to free it. */
  pendingUntilMs?: number;
}

/** A call of the shell, in one worktree that it concerns. */
export interface ShellCall {
  key: string;
  agent: string;
  root: string;
  startedAtMs: number;
  /** The files that the hook has allowed it to commit. */
  checked: string[];
  isOver?: boolean;
}

/** Where a conversation stands between the user's prompts. */
export interface Turn {
  /** How often news has woken it or kept it going, since a turn that the user began. */
  wakings: number;
  /** How many tickets its agent had finished at its last stop. */
  finished?: number;
  /** News began the turn that is under way. */
  isWoken?: boolean;
  isIdle?: boolean;
  /** The process that waits for its news. */
  waiter?: number;
}

/** Where and when a ticket's present attempt began. */
export interface Begun {
  id: string;
  agent: string | undefined;
  root: string;
  startedAtMs: number;
  /** The same by this machine's clock. */
  sinceMs: number;
}

export interface State {
  sessions: Session[];
  edits: Edit[];
  calls: ShellCall[];
  /** What `mainBranch` said when a session last started: asking at each edit would slow it. */
  mainRefs?: string[];
  /** The commit at which a hook last saw each worktree. */
  heads: Record<string, string | undefined>;
  /** What has been said already, and to whom. */
  told: string[];
  begun: Begun[];
  /** Commits of tickets that were not on main, while it stood there. */
  notOnMain?: { tips: string; commits: string[] };
}

const REMEMBERED = { calls: 200, told: 2_000, begun: 200 };
/** A writer needs a millisecond, so one that has had the lock this long is dead. */
const STALE_LOCK_MS = 2_000;

function fileOf({ commonFolder }: Worktree): string {
  return join(commonFolder, 'boardcast-state.json');
}

export function readState(worktree: Worktree): State {
  const stored = jsonOrNothing(textOf(fileOf(worktree)) ?? '{}') as Partial<State> | undefined;
  return { sessions: [], edits: [], calls: [], heads: {}, told: [], begun: [], ...stored };
}

/** Where `.git` can't be written, the change is made and not kept. */
export function updateState<Result>(worktree: Worktree, change: (state: State) => Result): Result {
  const file = fileOf(worktree);
  const lock = `${file}.lock`;
  if (!takeLock(lock)) return change(readState(worktree));
  try {
    const state = readState(worktree);
    const result = change(state);
    for (const list of ['calls', 'told', 'begun'] as const) {
      state[list].splice(0, state[list].length - REMEMBERED[list]);
    }
    writeFileSync(join(lock, 'next'), JSON.stringify(state));
    renameSync(join(lock, 'next'), file);
    return result;
  } finally {
    dropLock(lock);
  }
}

/** It is empty unless the write failed, and a recursive removal is slow to load. */
function dropLock(folder: string): void {
  try {
    rmdirSync(folder);
  } catch {
    rmSync(folder, { recursive: true, force: true });
  }
}

function takeLock(folder: string): boolean {
  for (;;) {
    try {
      mkdirSync(folder);
      return true;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') return false;
    }
    const takenAtMs = statSync(folder, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Math.abs(Date.now() - takenAtMs) > STALE_LOCK_MS) {
      rmSync(folder, { recursive: true, force: true });
    } else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
  }
}
