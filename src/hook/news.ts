// Brings the inbox to the model: after a tool call, before it stops, and by waking it when it is idle.
import { newsText, NEWS_AT_ONCE } from '../mcp/waiting-for.js';
import { LIMITS } from '../protocol/limits.js';
import { wakingsOf } from './identity.js';
import type { Turn } from './state.js';
import type { HookContext, Said } from './context.js';

/** It looks while the hook works, and takes only after, so that a failure of that loses no news. */
export async function withNews(context: HookContext, work: Promise<string[]>): Promise<string[]> {
  const [lines, isUnread] = await Promise.all([work, hasNews(context)]);
  return [...lines, ...(isUnread || context.hasReported ? await takeNews(context) : [])];
}

export function noteWork(context: HookContext): void {
  if (!context.event.subagent && context.session?.turn?.isIdle)
    changeTurn(context, { isIdle: false });
}

/** The count of wakings starts anew after a turn of the user's, and when a ticket has been finished. */
export async function noteStop(context: HookContext): Promise<void> {
  const { isWoken, finished: before = 0 } = context.session?.turn ?? {};
  const isUsers = !isWoken && !context.event.isRepeated;
  changeTurn(context, { isIdle: false, ...(isUsers && { wakings: 0 }) });
  const query = { assignee: context.agent, status: 'done', limit: LIMITS.pageRows } as const;
  const { tickets } = await context.board().call('tickets/list', query);
  const finished = tickets.length;
  if (finished !== before)
    changeTurn(context, { finished, ...(finished > before && { wakings: 0 }) });
}

/** Keeps the model going if it has news. Otherwise it is idle from now on, and may be woken. */
export async function newsAtStop(context: HookContext): Promise<Said> {
  changeTurn(context, { isWoken: false });
  if (!mayWake(context)) {
    const most = wakingsOf(context.home);
    if (most === 0 || !(await hasNews(context))) return {};
    return {
      warning: `boardcast: ${context.agent} has news, but was woken ${most} times in a row. It rests until you write to it.`,
    };
  }
  const news = await takeNews(context);
  if (news.length > 0) noteWaking(context);
  else changeTurn(context, { isIdle: true });
  return { context: news };
}

/** Where no count can be kept, the client's word that the stop is a repeat has to do. */
export function mayWake(context: HookContext): boolean {
  const wakings = context.session?.turn?.wakings ?? (context.event.isRepeated ? Infinity : 0);
  return wakings < wakingsOf(context.home);
}

export function noteWaking(context: HookContext): void {
  const wakings = (context.session?.turn?.wakings ?? 0) + 1;
  changeTurn(context, { wakings, isWoken: true, isIdle: false });
}

/** News is a courtesy: what can't be fetched now stays unread. */
export async function takeNews(context: HookContext): Promise<string[]> {
  if (context.event.isUnheard) return [];
  const taking = context.board().call('inbox/take', { limit: NEWS_AT_ONCE });
  return (await taking.then(newsText, () => undefined))?.split('\n') ?? [];
}

function hasNews(context: HookContext): Promise<boolean> {
  const looking = context.board().call('inbox/list', { for: context.agent, limit: 1 });
  return looking.then(
    ({ unread }) => unread > 0,
    () => false,
  );
}

export function changeTurn(context: HookContext, change: Partial<Turn>): void {
  context.changeSession(({ turn }) => ({ turn: { wakings: 0, ...turn, ...change } }));
}
