// What happens when a session or a subagent starts, stops and ends.
import type { BoardcastClient, Claim, Ticket } from '../client/index.js';
import { ignore } from '../common/log.js';
import { fromNow } from '../common/wording.js';
import { hasUnlandedWork } from '../domain/landings/landing.js';
import { mainBranch } from '../git/main-branch.js';
import { gitOrNothing } from '../git/run.js';
import type { Worktree } from '../git/worktree.js';
import {
  DATA_NOTICE,
  firstLines,
  NEWS_AT_ONCE,
  newsLines,
  quoted,
  waitingFor,
} from '../mcp/waiting-for.js';
import { messageOf } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { reaches } from '../protocol/names.js';
import { clip, someOf } from '../protocol/text.js';
import { AgentContext } from './agent.js';
import { claimsOf, isForEdit, leaveBoard, passOn, release, showActivity } from './board.js';
import type { Checkout } from './checkout.js';
import type { HookContext, Said } from './context.js';
import { meetServer } from './local-server.js';
import { newsAtStop, noteStop } from './news.js';
import { gitHookAt, guardObstacle } from './pre-commit.js';
import { actAsOne, isAlive } from './sessions.js';
import { settingsOf, sharedFileOf } from './settings.js';
import { type Edit, readState, type Session, updateState } from './state.js';
import { startWaiter } from './waiter.js';

const LINES_OF_A_SECTION = 10;

export async function start(context: HookContext): Promise<Said> {
  const { home } = context;
  const remarks = home ? await settleIn(context, home) : [];
  const lines = [...(await briefing(context.board())), ...remarks, ...(await meetServer(context))];
  context.changeSession(() => ({ isUnbriefed: false }));
  return { context: lines };
}

/** Takes up what lies in the worktree, and says what the model must know of the repository. */
async function settleIn(context: HookContext, home: Worktree): Promise<string[]> {
  const { session } = context;
  if (session) await context.checkoutOf(home).inherit(isLeftTo(session, home));
  for (const checkout of context.checkouts()) await checkout.hold('before');
  const head = gitOrNothing(['rev-parse', '--verify', 'HEAD'], home.root);
  const main = await mainBranch(home.root).catch(messageOf);
  updateState(home, (state) => {
    state.heads[home.root] = head;
    state.mainRefs = typeof main === 'string' ? [] : main.refs;
  });
  await context.recordWork();
  const unsure = typeof main === 'string' && head ? [`Tell the user that Boardcast ${main}`] : [];
  return [...howToLand(home), ...missingGuard(home), ...unsure];
}

/**
 * A new conversation gets the dirty files of those that are over, since somebody must commit them.
 * One that is resumed has its own, and gets only what the last conversation in its client left.
 */
function isLeftTo(heir: Session, home: Worktree): (edit: Edit) => boolean {
  const { sessions } = readState(home);
  const living = sessions.filter(isAlive);
  const over = sessions.filter(
    ({ agent, pid }) =>
      !living.some((it) => it.agent === agent) && (!heir.isResumed || pid === heir.pid),
  );
  return (edit) =>
    edit.absence !== 'stashed' && over.some(({ agent }) => actAsOne(agent, edit.agent));
}

/** The model has finished its turn. Any `context` from here would keep it going. */
export async function stop(context: HookContext): Promise<Said> {
  const { session, agent } = context;
  await noteStop(context).catch(ignore);
  for (const checkout of context.checkouts()) {
    checkout.endCalls((call) => call.agent === agent);
    // Such as by a job in the background. In a shared checkout there is no telling whose that was.
    await checkout.hold('stop', isAloneIn(checkout, session) ? session?.startedAtMs : undefined);
  }
  await Promise.all([context.renewIfDue(), context.recordWork()]);
  const said = await newsAtStop(context);
  if (typeof context.client.waking === 'function') startWaiter(context);
  return said;
}

/** Claims that the agent asked for itself stay until their leases end, for a session that resumes. */
export async function end(context: HookContext): Promise<Said> {
  const { event, agent } = context;
  context.changeSession(() => ({ end: event.isContinued ? 'cleared' : 'over' }));
  if (event.isContinued) return {};
  const board = context.board();
  const freeEdits = async (): Promise<void> => {
    await Promise.all(context.checkouts().map((checkout) => checkout.leave()));
    const rest = (await claimsOf(board, agent)).filter(isForEdit);
    await Promise.all(rest.map(({ id }) => release(board, agent, id)));
  };
  // The board keeps these, and now knows to give the ticket to another if it comes back.
  const leaveHandedIn = async (): Promise<void> => {
    await context.recordWork();
    const [claims, tickets] = await Promise.all([claimsOf(board, agent), openTickets(board)]);
    const handedIn = tickets.filter((it) => it.status === 'review' && hasUnlandedWork(it));
    const theirs = claims.filter(({ ticket }) => handedIn.some(({ id }) => id === ticket));
    await Promise.all(theirs.map(({ id }) => release(board, agent, id)));
  };
  await Promise.all([leaveBoard(board), freeEdits(), leaveHandedIn()]);
  return {};
}

export async function subagentStart({ event, agent }: HookContext): Promise<Said> {
  if (!event.subagent) return {};
  const advice = `Pass "agent": ${JSON.stringify(agent)} in every call of a boardcast tool.`;
  return { context: [`Boardcast: you are ${agent}. ${advice}`] };
}

/** Its tickets, claims, edits and unread messages pass to its parent. */
export async function subagentStop(context: HookContext): Promise<Said> {
  const { event, agent } = context;
  if (!event.subagent) return {};
  const heir = new AgentContext(context.place);
  const parent = heir.agent;
  const board = context.board();
  const [claims, tickets, { signals }] = await Promise.all([
    claimsOf(board, agent),
    openTickets(board),
    board.call('inbox/list', { for: agent, kinds: 'message.*', limit: LIMITS.pageRows }),
    leaveBoard(board),
  ]);
  const asked = claims.filter((claim) => !claim.ticket && !isForEdit(claim)).map(({ id }) => id);
  const leavings = [
    ...tickets.map(({ id }) => ({ ticket: id })),
    ...(asked.length > 0 ? [{ claims: asked }] : []),
  ];
  for (const leaving of leavings) {
    const note = 'Left by a subagent that has stopped';
    await passOn(board, { ...leaving, to: parent, note });
  }
  // A reply goes to the parent anyway.
  for (const { agent: by = '', to, note, summary } of signals) {
    const text = clip(`Unread, from ${by}: ${note ?? summary}`, LIMITS.messageCharacters);
    if (!to?.some((name) => reaches(name, parent)))
      await board.call('messages/send', { to: [parent], text });
  }
  context.changeSession((each) => ({ asked: [...(each.asked ?? []), ...asked] }));
  await board.call('claims/release', {});
  for (const checkout of heir.checkouts()) {
    checkout.endCalls((call) => call.agent === agent);
    await checkout.inherit((edit) => edit.agent === agent, true);
    await checkout.hold('before');
  }
  return {};
}

function isAloneIn({ worktree }: Checkout, session: Session | undefined): boolean {
  const others = readState(worktree).sessions.filter(({ agent }) => agent !== session?.agent);
  const isShared = others.some((other) => other.roots.includes(worktree.root) && isAlive(other));
  return !isShared && session?.roots[0] === worktree.root;
}

async function openTickets({ call, agent: assignee }: BoardcastClient): Promise<Ticket[]> {
  const { tickets } = await call('tickets/list', { assignee, limit: LIMITS.pageRows });
  return tickets.filter(({ status }) => status !== 'done');
}

/** Joins the board, and says how things stand there. */
async function briefing(client: BoardcastClient): Promise<string[]> {
  const { agent = '', project } = client;
  const [claims, inbox, tickets] = await Promise.all([
    claimsOf(client, agent),
    client.call('inbox/list', { for: agent, limit: 1 }),
    openTickets(client),
    showActivity(client.call),
  ]);
  // Last, so that no failure of the others can lose what it has marked as read.
  const news = inbox.unread
    ? newsLines(await client.call('inbox/take', { limit: NEWS_AT_ONCE }))
    : [];
  const ticketLines = tickets.map(
    ({ id, key, title, status }) => `${id} ${quoted(key ? `${key}: ${title}` : title)} (${status})`,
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

function howToLand(worktree: Worktree): string[] {
  if (!settingsOf(worktree).land?.check) return [];
  return [
    'To finish a ticket, commit all of its work on your own branch and call landings_request. That checks it, merges it into main and marks the ticket done, and you are told if it comes back. Do not merge into main yourself.',
  ];
}

/** Git doesn't clone hooks, and other tools overwrite them. */
function missingGuard(worktree: Worktree): string[] {
  const obstacle = sharedFileOf(worktree) && guardObstacle(gitHookAt(worktree.root));
  if (!obstacle) return [];
  const advice = 'Tell the user to run `boardcast init`.';
  return [`The git guard is not installed in this clone: ${obstacle}. ${advice}`];
}
