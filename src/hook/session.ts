// What happens when a session or a subagent starts, stops and ends.
import type { BoardcastClient, Claim } from '../client/index.js';
import { fromNow } from '../common/wording.js';
import {
  DATA_NOTICE,
  firstLines,
  NEWS_AT_ONCE,
  newsLines,
  quoted,
  waitingFor,
} from '../mcp/waiting-for.js';
import { LIMITS } from '../protocol/limits.js';
import { someOf } from '../protocol/text.js';
import { claimsOf, isForEdit, leaveBoard, release, showActivity } from './board.js';
import type { Checkout } from './checkout.js';
import { gitOrNothing } from '../git/run.js';
import type { Worktree } from '../git/worktree.js';
import { gitHookAt, guardObstacle } from './pre-commit.js';
import { detachSession, endSession, isAlive } from './sessions.js';
import { sharedFileOf } from './settings.js';
import { readState, updateState } from './state.js';
import type { HookContext, Said } from './context.js';
import { newsAtStop, noteStop } from './news.js';
import { startWaiter } from './waiter.js';

const LINES_OF_A_SECTION = 10;

export async function start(context: HookContext): Promise<Said> {
  const { home } = context;
  if (!home) return { context: await briefing(context.board()) };
  await context.checkoutAt(home.root)?.inherit();
  const head = gitOrNothing(['rev-parse', '--verify', 'HEAD'], home.root);
  updateState(home, ({ heads }) => (heads[home.root] = head));
  const remarks = missingGuard(home);
  return { context: [...(await briefing(context.board())), ...remarks] };
}

/** The model has finished its turn. Any `context` from here would keep it going. */
export async function stop(context: HookContext): Promise<Said> {
  noteStop(context);
  for (const checkout of context.checkouts()) {
    checkout.endTurn();
    // Such as by a job in the background. In a shared checkout there is no telling whose that was.
    const { session } = context;
    if (session && isAloneIn(checkout, context)) {
      await checkout.follow(await checkout.changesSince(session.startedAtMs));
    }
    await checkout.hold();
  }
  const said = await newsAtStop(context);
  if (typeof context.client.waking === 'function') startWaiter(context);
  return said;
}

/** Claims that the agent asked for itself stay until their leases end, for a session that resumes. */
export async function end(context: HookContext): Promise<Said> {
  const { home, event, agent } = context;
  const checkouts = context.checkouts();
  if (home && event.session) (event.isContinued ? detachSession : endSession)(home, event.session);
  if (event.isContinued) return {};
  const board = context.board();
  const freeEdits = async (): Promise<void> => {
    await Promise.all(checkouts.map((checkout) => checkout.leave()));
    const rest = (await claimsOf(board, agent)).filter(isForEdit);
    await Promise.all(rest.map(({ id }) => release(board, agent, id)));
  };
  await Promise.all([leaveBoard(board), freeEdits()]);
  return {};
}

export async function subagentStart({ event, agent }: HookContext): Promise<Said> {
  if (!event.subagent) return {};
  const advice = `Pass "agent": ${JSON.stringify(agent)} in every call of a boardcast tool.`;
  return { context: [`Boardcast: you are ${agent}. ${advice}`] };
}

/** What a subagent edited is still to be committed, so its parent takes over those files. */
export async function subagentStop(context: HookContext): Promise<Said> {
  if (!context.event.subagent) return {};
  const board = context.board();
  await Promise.all([leaveBoard(board), board.call('claims/release', {})]);
  for (const checkout of context.checkouts(context.sessionAgent)) {
    await checkout.inherit(context.agent);
  }
  return {};
}

function isAloneIn({ worktree }: Checkout, { session }: HookContext): boolean {
  const others = readState(worktree).sessions.filter(({ id }) => id !== session?.id);
  const isShared = others.some((other) => other.roots.includes(worktree.root) && isAlive(other));
  return !isShared && session?.roots[0] === worktree.root;
}

/** Joins the board, and says how things stand there. */
async function briefing(client: BoardcastClient): Promise<string[]> {
  const { agent = '', project } = client;
  const [claims, inbox, { tickets }] = await Promise.all([
    claimsOf(client, agent),
    client.call('inbox/list', { for: agent, limit: 1 }),
    client.call('tickets/list', { assignee: agent, limit: LIMITS.pageRows }),
    showActivity(client.call),
  ]);
  // Last, so that no failure of the others can lose what it has marked as read.
  const news = inbox.unread
    ? newsLines(await client.call('inbox/take', { limit: NEWS_AT_ONCE }))
    : [];
  const ticketLines = tickets
    .filter(({ status }) => status !== 'done')
    .map(
      ({ id, key, title, status }) =>
        `${id} ${quoted(key ? `${key}: ${title}` : title)} (${status})`,
    );
  return [
    `Boardcast: you are ${agent} on the project ${project}, which other agents work on too. A file that you edit is claimed for you, and freed when you commit it or undo the change; one that another agent holds is refused.`,
    ...section('Your tickets', ticketLines, 'none (tickets_take gives you the next)'),
    ...section('Your claims', claims.map(claimLine), 'none'),
    ...section('Waiting for you', waitingFor(inbox.open), 'nothing'),
    ...section('News', news, 'none'),
    DATA_NOTICE,
  ];
}

function claimLine({ id, paths, files, locks, ticket, expiresAtMs }: Claim): string {
  const whose = ticket ? `; it belongs to the ticket ${ticket}, so keep it until that is done` : '';
  return `${id} ${quoted(someOf([...paths, ...files, ...locks]))} (ends ${fromNow(expiresAtMs)}${whose})`;
}

function section(title: string, lines: string[], none: string): string[] {
  if (lines.length === 0) return [`${title}: ${none}`];
  return [`${title}:`, ...firstLines(lines, LINES_OF_A_SECTION).map((line) => `- ${line}`)];
}

/** Git doesn't clone hooks, and other tools overwrite them. */
function missingGuard(worktree: Worktree): string[] {
  const obstacle = sharedFileOf(worktree) && guardObstacle(gitHookAt(worktree.root));
  if (!obstacle) return [];
  const advice = 'Tell the user to run `boardcast init`.';
  return [`The git guard is not installed in this clone: ${obstacle}. ${advice}`];
}
