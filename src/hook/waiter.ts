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
import { mainFile } from './programs.js';
import { isAlive } from './sessions.js';
import { readState } from './state.js';
import type { HookContext, Said } from './context.js';
import { changeTurn, mayWake, noteWaking, takeNews, turnOf } from './news.js';

type News = Output<'inbox/take'>;

/** How soon it notices that it is not needed, that the session is idle, or that the server is back. */
const CHECK_EVERY_MS = 1_000;
const RESET_WITHIN_MS = 3_000;
const COMMAND_WITHIN_MS = 30_000;

/** For a client that runs no hook in the background. */
export function startWaiter(context: HookContext): void {
  const { client, event, agent, home } = context;
  if (!home || !turnOf(context)?.isIdle) return;
  const board = context.board();
  const child = spawn(process.execPath, [mainFile(), 'hook', '--client', client.name, '--wake'], {
    cwd: home.root,
    env: {
      ...process.env,
      BOARDCAST_AGENT: agent,
      BOARDCAST_URL: board.url,
      BOARDCAST_PROJECT: board.project,
      BOARDCAST_TOKEN: context.token,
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
  const ending = new AbortController();
  const check = setInterval(() => isNeeded(context) || ending.abort(), CHECK_EVERY_MS);
  askForOffers(context, ending.signal).catch(ignore);
  try {
    while (!ending.signal.aborted) {
      const news = await nextNews(context, ending.signal);
      if (!isNeeded(context)) break;
      await context.renewIfDue().catch(ignore);
      if (news?.signals.length === 0) continue;
      // While the session works, or its stop is being answered, the other hooks bring the news.
      const lines = news && turnOf(context)?.isIdle ? await wake(context, news) : undefined;
      if (lines) return { context: lines };
      await sleep(CHECK_EVERY_MS);
    }
    return {};
  } finally {
    clearInterval(check);
    ending.abort();
  }
}

/** What is for anyone reaches the inbox only while the session is idle. */
async function askForOffers(context: HookContext, ending: AbortSignal): Promise<void> {
  const isIdle = (): boolean => turnOf(context)?.isIdle === true && isNeeded(context);
  for (; ; await sleep(CHECK_EVERY_MS, undefined, { signal: ending })) {
    if (!isIdle()) continue;
    const busy = new AbortController();
    const check = setInterval(() => isIdle() || busy.abort(), CHECK_EVERY_MS);
    const signal = AbortSignal.any([ending, busy.signal]);
    await context
      .board()
      .call('offers/take', { waitSeconds: LIMITS.waitSeconds }, { signal })
      .catch((error: unknown) => isTransient(asRefusal(error)) || Promise.reject(error))
      .finally(() => clearInterval(check));
  }
}

function isNeeded(context: HookContext): boolean {
  const { home, event } = context;
  const session = home && readState(home).sessions.findLast(({ id }) => id === event.session);
  return (
    !!session &&
    !session.end &&
    isAlive(session) &&
    turnOf(context)?.waiter === process.pid &&
    mayWake(context)
  );
}

/** Nothing while the server is away. */
async function nextNews(context: HookContext, signal: AbortSignal): Promise<News | undefined> {
  const input = { for: context.agent, limit: NEWS_AT_ONCE, waitSeconds: LIMITS.waitSeconds };
  try {
    const { signals, unread } = await context.board().call('inbox/list', input, { signal });
    return { signals, unread: unread - signals.length };
  } catch (error) {
    if (signal.aborted || isTransient(asRefusal(error))) return undefined;
    throw error;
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
