// `hook --wake`: the process that waits for news beside an idle session. Each stop starts one, and
// the newest stays.
import { execFile, spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { isTransient } from '../client/refusal.js';
import { ignore } from '../common/log.js';
import { NEWS_AT_ONCE, newsText } from '../mcp/waiting-for.js';
import { asRefusal } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { Output } from '../protocol/operations/index.js';
import { boardOf, secretOf } from './identity.js';
import { mainFile } from './programs.js';
import { isAlive } from './sessions.js';
import type { HookContext, Said } from './context.js';
import { changeTurn, mayWake, noteWaking, takeNews } from './news.js';

type News = Output<'inbox/take'>;

/** How soon it notices that it is not needed, that the session is idle, or that the server is back. */
const CHECK_EVERY_MS = 1_000;
const RESET_WITHIN_MS = 3_000;
const COMMAND_WITHIN_MS = 30_000;

/** For a client that runs no hook in the background. */
export function startWaiter(context: HookContext): void {
  const { client, event, agent, home } = context;
  if (!home || !context.session?.turn?.isIdle) return;
  const board = context.board();
  const child = spawn(process.execPath, [mainFile(), 'hook', '--client', client.name, '--wake'], {
    cwd: home.root,
    env: {
      ...process.env,
      BOARDCAST_AGENT: agent,
      BOARDCAST_URL: board.url,
      BOARDCAST_PROJECT: board.project,
      BOARDCAST_TOKEN: secretOf(boardOf(home, context.place.options).token),
    },
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    windowsHide: true,
  });
  const stop = { hook_event_name: event.name, session_id: event.session, cwd: home.root };
  child.stdin.on('error', ignore).end(JSON.stringify(stop));
  child.on('error', ignore).unref();
}

export async function waitForNews(context: HookContext): Promise<Said> {
  if (!context.client.waking || context.client.awaitsWaiter?.()) return {};
  changeTurn(context, { waiter: process.pid });
  // The hook that starts beside this one may be about to reset the count.
  if (!mayWake(context)) await sleep(RESET_WITHIN_MS);
  for (let need = needOf(context); need !== 'none'; need = needOf(context)) {
    await context.renewIfDue();
    // While the session works, or its stop is being answered, the other hooks bring the news.
    const news = need === 'now' ? await nextNews(context) : undefined;
    const lines = news && needOf(context) === 'now' && (await wake(context, news));
    if (lines) return { context: lines };
    await sleep(CHECK_EVERY_MS);
  }
  return {};
}

function needOf(context: HookContext): 'none' | 'later' | 'now' {
  const { session } = context;
  const isOwn = session?.turn?.waiter === process.pid;
  if (!isOwn || session.end || !isAlive(session) || !mayWake(context)) return 'none';
  return session.turn?.isIdle ? 'now' : 'later';
}

/** Nothing if there is none for a while, the server is away, or the session is no longer idle. */
async function nextNews(context: HookContext): Promise<News | undefined> {
  const [{ call }, { waitSeconds }, ending] = [context.board(), LIMITS, new AbortController()];
  const { signal } = ending;
  const check = setInterval(() => needOf(context) === 'now' || ending.abort(), CHECK_EVERY_MS);
  // What is for anyone reaches the inbox only while this waits.
  call('offers/take', { waitSeconds }, { signal }).catch(ignore);
  try {
    const input = { for: context.agent, limit: NEWS_AT_ONCE, waitSeconds };
    const { signals, unread } = await call('inbox/list', input, { signal });
    return signals.length > 0 ? { signals, unread: unread - signals.length } : undefined;
  } catch (error) {
    if (signal.aborted || isTransient(asRefusal(error))) return undefined;
    throw error;
  } finally {
    clearInterval(check);
    ending.abort();
  }
}

/** What is left to tell the client. Nothing if another reader has had the news. */
async function wake(context: HookContext, news: News): Promise<string[] | undefined> {
  const { client, event } = context;
  if (typeof client.waking !== 'function') {
    const lines = await takeNews(context);
    if (lines.length === 0) return undefined;
    noteWaking(context);
    return lines;
  }
  noteWaking(context);
  const [program, ...words] = client.waking(event.session ?? '', newsText(news) ?? '');
  await promisify(execFile)(program, words, { timeout: COMMAND_WITHIN_MS });
  // Only now, so that it stays unread if the command fails.
  for (const { cursor } of news.signals) await context.board().call('inbox/take', { cursor });
  return [];
}
