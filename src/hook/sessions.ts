// Who is who. A name belongs to the client's id for a conversation, for good, and a session lives as
// long as the client's process does. An MCP server has no name of its own: it acts for a session.
import type { Worktree } from '../git/worktree.js';
import type { Phase } from './event.js';
import { ancestors, clientPid, isRunning } from './processes.js';
import { readState, type Session, type State, updateState } from './state.js';

/** What a new session is called: `given` by the user, or else `usual`, with a number if need be. */
export interface Naming {
  given: string | undefined;
  usual: string;
}

/** The id of a client whose chats share one MCP server that can't tell them apart. */
export const SHARED_SESSION = 'every chat in the worktree';

/** Where clients tell their shells which session they belong to. */
const SESSION_VARIABLES = ['CLAUDE_CODE_SESSION_ID', 'CODEX_SESSION_ID'];
const ENDED_REMEMBERED = 200;

export function isAlive({ pid, end }: Session): boolean {
  return end !== 'over' && isRunning(pid);
}

/** The session that a hook speaks for. */
export function hookSession(
  home: Worktree,
  naming: Naming,
  id: string,
  phase: Phase,
): Session | undefined {
  const isIt = (each: Session): boolean =>
    each.id === id && fits(each, naming) && (id !== SHARED_SESSION || each.roots[0] === home.root);
  const isUnderWay = (each?: Session): each is Session =>
    !!each && phase !== 'start' && !each.end && isAlive(each);
  const known = readState(home).sessions.findLast(isIt);
  // A waiter may start after its session has ended, and must not bring it back.
  if (isUnderWay(known) || phase === 'idle') return known;

  return updateState(home, (state) => {
    const own = state.sessions.findLast(isIt);
    if (isUnderWay(own)) return own;
    return Object.assign(begin(state, home, naming, id, own), { isUnbriefed: phase === 'start' });
  });
}

/** The session that this MCP server acts for. Until a hook has told of one, it has no id. */
export function bridgeSession(home: Worktree, naming: Naming, pid: number): Session {
  const find = (state: State): Session | undefined => servedSession(state, home, naming, pid);
  const known = find(readState(home));
  if (known?.bridge && isRunning(known.bridge)) return known;
  return updateState(home, (state) =>
    Object.assign(find(state) ?? begin(state, home, naming), { bridge: process.pid }),
  );
}

/** The name under which a session's MCP server acts when a call gives none. */
export function bridgeName(home: Worktree | undefined, naming: Naming, session?: Session): string {
  if (naming.given || !home || !session) return naming.given ?? naming.usual;
  const state = readState(home);
  // One that has not found this session has a name of its own, and one over HTTP has the usual.
  const served = session.bridge
    ? servedSession(state, home, naming, session.pid)
    : state.sessions.find((it) => !it.id && it.roots[0] === home.root && isAlive(it));
  return served?.agent ?? naming.usual;
}

/** Of a client's conversations, its MCP server acts for the newest unless it is told a name. */
function servedSession(
  { sessions }: State,
  { root }: Worktree,
  naming: Naming,
  pid: number,
): Session | undefined {
  const here = sessions.filter((each) => each.roots[0] === root && fits(each, naming));
  const live = here.filter(isAlive);
  return (
    live.findLast((each) => each.pid === pid && each.id !== undefined) ??
    live.find(({ id }) => id === SHARED_SESSION) ??
    // One that has just ended too, so that its closing MCP server begins no other.
    here.findLast((each) => each.pid === pid)
  );
}

/** The session whose shell runs this command, if any does. */
export function callingSession(worktree: Worktree): Session | undefined {
  const { sessions, calls } = readState(worktree);
  // From inside a sandbox the client's process can't be seen.
  const named = sessions.findLast(
    ({ id }) => id !== undefined && SESSION_VARIABLES.some((name) => process.env[name] === id),
  );
  const here = sessions.filter((each) => each.roots.includes(worktree.root) && isAlive(each));
  if (named || here.length === 0) return named;
  const above = ancestors().map(({ pid }) => pid);
  const callers = here.filter(({ pid }) => above.includes(pid));
  // Of those that share a client, the one whose hook has last announced a shell call.
  const announced = calls.flatMap((call) =>
    callers.filter((it) => answersFor(it.agent, call.agent)),
  );
  return announced.at(-1) ?? callers.at(-1);
}

function fits({ agent }: Session, { given = agent }: Naming): boolean {
  return agent === given;
}

/** Begins a session in this hook's or this MCP server's client, or resumes `own` there. */
function begin(
  state: State,
  { root }: Worktree,
  naming: Naming,
  id?: string,
  own?: Session,
): Session {
  const [pid, nowMs] = [clientPid(), Date.now()];
  // Noted now, since another process may come to have the same number.
  for (const each of state.sessions) if (!isAlive(each)) each.end = 'over';

  // An MCP server that came first, or a conversation that the user has cleared, makes way for it.
  const isForerunner = (each: Session): boolean =>
    each.id === undefined
      ? each.pid === pid || each.end === 'over' || id === SHARED_SESSION
      : each.pid === pid && each.end === 'cleared';
  const forerunners = state.sessions.filter(
    (each) => each.roots[0] === root && fits(each, naming) && isForerunner(each),
  );
  for (const each of forerunners) each.end = 'over';
  const before = own ?? forerunners.at(-1);
  const isSameClient = before?.pid === pid;
  const session: Session = {
    agent: naming.given ?? before?.agent ?? nextName(state, naming.usual),
    id,
    roots: [root, ...(before?.roots ?? []).filter((each) => each !== root)],
    pid,
    isResumed: own !== undefined,
    bridge: isSameClient ? before.bridge : undefined,
    asked: before?.asked,
    turn: own?.turn,
    startedAtMs: isSameClient ? before.startedAtMs : nowMs,
    renewedAtMs: nowMs,
  };

  const ended = state.sessions.filter(({ end }) => end === 'over');
  const forgotten = ended.slice(0, -ENDED_REMEMBERED);
  const gone = [before, ...forgotten, ...forerunners.filter((each) => each.id === undefined)];
  state.sessions = [...state.sessions.filter((each) => !gone.includes(each)), session];
  const unknown = forgotten.filter(({ agent }) => !state.sessions.some((it) => it.agent === agent));
  state.edits = state.edits.filter((edit) => !unknown.some((it) => actAsOne(it.agent, edit.agent)));
  return session;
}

/** Higher than any before it, so that no name comes back when its session is forgotten. */
function nextName({ sessions }: State, usual: string): string {
  const highest = Math.max(0, ...sessions.map(({ agent }) => numberOf(agent, usual)));
  return highest === 0 ? usual : `${usual}-${highest + 1}`;
}

/** Which of a worktree's conversations has this name: 0 for a name that is not of that worktree. */
export function numberOf(agent: string, usual: string): number {
  if (agent === usual) return 1;
  return agent.startsWith(`${usual}-`) ? Number(agent.slice(usual.length + 1)) || 0 : 0;
}

export function subagentName(parent: string, id: string): string {
  return `${parent}/${id}`;
}

/** Whether the work of `owner` is the agent's to undo: its own, or its subagent's. */
export function answersFor(agent: string, owner: string): boolean {
  return owner === agent || owner.startsWith(subagentName(agent, ''));
}

/** Whether they are one agent, or an agent and its subagent: neither stands in the other's way. */
export function actAsOne(one: string, other: string): boolean {
  return answersFor(one, other) || answersFor(other, one);
}
