import type { BoardcastClient, Claim } from '../../client/index.js';
import { fromNow } from '../../common/wording.js';
import {
  DATA_NOTICE,
  firstLines,
  NEWS_AT_ONCE,
  newsLines,
  quoted,
  waitingFor,
} from '../../mcp/waiting-for.js';
import { asRefusal } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { someOf } from '../../protocol/text.js';
import { showActivity } from '../activity.js';
import { EDIT_INTENT, ownClaims } from './edit.js';

const LINES_OF_A_SECTION = 10;

/** Joins the board, and returns the briefing. */
export async function arrive(client: BoardcastClient): Promise<string[]> {
  const { agent = '', project } = client;
  const [{ blackboard }, { open }, { tickets }] = await Promise.all([
    client.call('blackboard/get', {}),
    client.call('inbox/list', { for: agent, limit: 1 }),
    client.call('tickets/list', { assignee: agent, limit: LIMITS.pageRows }),
    showActivity(client.call),
  ]);
  // Last, so that no failure of the others can lose what it has marked as read.
  const news = newsLines(await client.call('inbox/take', { limit: NEWS_AT_ONCE }));
  const ticketLines = tickets
    .filter(({ status }) => status !== 'done')
    .map(({ id, title, status }) => `${id} ${quoted(title)} (${status})`);
  const claimLines = blackboard.claims.filter((claim) => claim.agent === agent).map(claimLine);
  return [
    `Boardcast: you are ${agent} on the project ${project}, which other agents work on too. A file that you edit is claimed for you; one that another agent holds is refused. After you commit, call claims_release.`,
    ...(blackboard.complete ? [] : ['Part of the board could not be read, so this may lack rows.']),
    ...section('Your tickets', ticketLines, 'none (tickets_take gives you the next)'),
    ...section('Your claims', claimLines, 'none'),
    ...section('Waiting for you', waitingFor(open), 'nothing'),
    ...section('News', news, 'none'),
    DATA_NOTICE,
  ];
}

export function subagentBriefing({ agent }: BoardcastClient): string {
  return `Boardcast: you are ${agent}. Pass "agent": ${JSON.stringify(agent)} in every call of a boardcast tool.`;
}

/** Claims that the agent asked for itself stay until their leases end, for a session that resumes. */
export async function depart(client: BoardcastClient): Promise<void> {
  const release = async (): Promise<void> => {
    const claims = (await ownClaims(client)).filter(isForEdit);
    await Promise.all(claims.map(({ id }) => client.call('claims/release', { claim: id })));
  };
  await Promise.all([detachAll(client), release()]);
}

/** What a subagent edited is still to be committed, so its parent takes over those files. */
export async function leaveToParent(client: BoardcastClient, parent: string): Promise<void> {
  const edited = (await ownClaims(client)).filter(isForEdit);
  await Promise.all([detachAll(client), client.call('claims/release', {})]);
  const takeOver = async ({ files }: Claim): Promise<void> => {
    try {
      await client.call('claims/acquire', { agent: parent, files, intent: EDIT_INTENT });
    } catch (error) {
      // Somebody was queued for it, and it is their turn.
      if (asRefusal(error).code !== 'claim_conflict') throw error;
    }
  };
  await Promise.all(edited.map(takeOver));
}

/** There may be two peers: after a restart, a hook can come sooner than the MCP server's socket. */
async function detachAll(client: BoardcastClient): Promise<void> {
  const { peers } = (await client.call('blackboard/get', {})).blackboard;
  const own = peers.filter((peer) => peer.agent === client.agent && peer.presence === 'attached');
  // The MCP server is ending too, so its peer may be gone by now.
  await Promise.allSettled(own.map(({ id }) => client.call('peers/detach', { peer: id })));
}

function isForEdit({ intent, files, ticket }: Claim): boolean {
  return intent === EDIT_INTENT && files.length === 1 && ticket === undefined;
}

function claimLine({ id, paths, files, locks, expiresAtMs }: Claim): string {
  return `${id} ${quoted(someOf([...paths, ...files, ...locks]))} (ends ${fromNow(expiresAtMs)})`;
}

function section(title: string, lines: string[], none: string): string[] {
  if (lines.length === 0) return [`${title}: ${none}`];
  return [`${title}:`, ...firstLines(lines, LINES_OF_A_SECTION).map((line) => `- ${line}`)];
}
