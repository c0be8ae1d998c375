// Gives each session in a repository a name of its own, which it keeps wherever it goes. A session's
// hooks and its bridge start apart, in either order, and find each other by the client's process.
import type { Worktree } from '../git/worktree.js';
import { ancestors, clientPid, isRunning } from './processes.js';
import { readState, type Session, type State, updateState } from './state.js';

/** What a new session is called: `given` by the user, or else `usual`, with a number if need be. */
export interface Naming {
  given: string | undefined;
  usual: string;
}

/** Where clients tell their shells which session they belong to. */
const SESSION_VARIABLES = ['CLAUDE_CODE_SESSION_ID', 'CODEX_SESSION_ID'];
const FORGOTTEN_AFTER_MS = 24 * 3_600_000;

/** A client that serves many sessions outlives them, but ends the bridge of each. */
export function isAlive({ pid, bridge }: Session): boolean {
  return isRunning(bridge ?? pid);
}

/** The session that a hook speaks for. It has begun in `home` if it is new, and now visits `roots`. */
export function hookSession(home: Worktree, id: string, naming: Naming, roots: string[]): Session {
  return updateState(home, (state) => {
    const isOf = (session: Session): boolean => session.id === id && fits(session, naming);
    const session =
      state.sessions.find((each) => isOf(each) && isRunning(each.pid)) ??
      join(state, home, naming, (each) => each.id === undefined, isOf);
    if (session.bridge && !isRunning(session.bridge)) session.bridge = undefined;
    session.roots.push(...new Set(roots.filter((root) => !session.roots.includes(root))));
    return Object.assign(session, { id, seenAtMs: Date.now() });
  });
}

/** The same without a write, for a hook that has nothing new to tell of its session. */
export function knownSession(
  home: Worktree,
  id: string,
  naming: Naming,
  roots: string[],
): Session | undefined {
  return readState(home).sessions.find(
    (session) =>
      session.id === id &&
      fits(session, naming) &&
      isRunning(session.pid) &&
      isAlive(session) &&
      roots.every((root) => session.roots.includes(root)),
  );
}

export function bridgeSession(home: Worktree, naming: Naming): Session {
  return updateState(home, (state) => {
    const session = join(state, home, naming, ({ bridge }) => !bridge || !isRunning(bridge));
    // Either the client has restarted its bridge, or this is its next session. A hook will tell.
    if (session.bridge) session.id = undefined;
    return Object.assign(session, { bridge: process.pid });
  });
}

/** The client goes on, with another conversation and the same files half edited. */
export function detachSession(home: Worktree, id: string): void {
  updateState(home, ({ sessions }) => {
    for (const session of sessions) if (session.id === id) session.id = undefined;
  });
}

export function endSession(home: Worktree, id: string): void {
  updateState(home, (state) => {
    state.sessions = state.sessions.filter((session) => session.id !== id);
  });
}

/** The session whose shell runs this command, if any does. */
export function callingSession(worktree: Worktree): Session | undefined {
  const { sessions } = readState(worktree);
  // From inside a sandbox the client's process can't be seen.
  const named = sessions.findLast(isCaller);
  const here = sessions.filter((each) => each.roots.includes(worktree.root) && isAlive(each));
  if (named || here.length === 0) return named;
  const above = ancestors().map(({ pid }) => pid);
  // Of those that share a client, the one whose hook has just announced a shell call.
  return here
    .filter(({ pid }) => above.includes(pid))
    .sort((one, other) => other.seenAtMs - one.seenAtMs)[0];
}

function isCaller({ id }: Session): boolean {
  return id !== undefined && SESSION_VARIABLES.some((name) => process.env[name] === id);
}

function fits({ agent }: Session, { given = agent }: Naming): boolean {
  return agent === given;
}

/** Joins the other half of this client's session, if that came first, and otherwise begins one. */
function join(
  state: State,
  { root }: Worktree,
  naming: Naming,
  isWaiting: (session: Session) => boolean,
  isResumed: (session: Session) => boolean = () => false,
): Session {
  const pid = clientPid();
  const here = state.sessions.filter((each) => each.roots[0] === root && fits(each, naming));
  const half = here.findLast((each) => each.pid === pid && isWaiting(each));
  if (half) return half;

  const dead = state.sessions.filter((session) => !isAlive(session));
  const taken = state.sessions.filter((each) => !dead.includes(each)).map(({ agent }) => agent);
  for (const edit of state.edits) {
    const isOf = (agent: string): boolean => areKin(agent, edit.agent);
    if (dead.some(({ agent }) => isOf(agent)) && !taken.some(isOf)) edit.isOrphan = true;
  }
  // With a dead session's name come the claims and tickets that it asked for.
  const heirless = here.filter((each) => dead.includes(each) && !taken.includes(each.agent));
  const previous = heirless.find(isResumed) ?? heirless[0];
  let agent = naming.given ?? previous?.agent ?? naming.usual;
  for (let count = 2; !naming.given && taken.includes(agent); count += 1) {
    agent = `${naming.usual}-${count}`;
  }

  const nowMs = Date.now();
  const roots = previous?.roots ?? [root];
  const session: Session = { agent, roots, pid, startedAtMs: nowMs, seenAtMs: nowMs };
  const isKept = (each: Session): boolean =>
    !dead.includes(each) || (each !== previous && nowMs - each.seenAtMs < FORGOTTEN_AFTER_MS);
  state.sessions = [...state.sessions.filter(isKept), session];
  return session;
}

export function subagentName(parent: string, id: string): string {
  return `${parent}/${id}`;
}

/** An agent and its subagent work in one checkout, so neither stands in the other's way. */
export function areKin(one: string, other: string): boolean {
  const [shorter, longer] = one.length < other.length ? [one, other] : [other, one];
  return one === other || longer.startsWith(subagentName(shorter, ''));
}
