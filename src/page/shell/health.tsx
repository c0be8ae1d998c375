import type { VNode } from 'preact';
import type { LiveConnection } from '../../client/index.js';
import { isRefusal } from '../live/project-client.js';
import type { ProjectState } from '../live/project-feed.js';
import { Icon } from '../ui/icon.js';
import { reasonOf } from '../ui/notices.js';

/** How far what is on the page can be trusted. */
export interface Health {
  word: 'Live' | 'Connecting' | 'Syncing' | 'Reconnecting' | 'Incomplete' | 'Refused';
  tone: 'good' | 'plain' | 'warn' | 'bad';
  warning?: string | undefined;
}

/** What the page lacks without each of the server's actors. */
const KEPT_BY: Record<string, string | undefined> = {
  board: 'who is here',
  journal: 'claims, tickets and messages',
  monitor: 'signals',
};

export function outageWords(error: unknown): string {
  const refusal = isRefusal(error, 'unavailable') ? undefined : reasonOf(error);
  return refusal ?? 'The server can’t be reached.';
}

export function healthOf({ status, error }: LiveConnection, state: ProjectState): Health {
  const { board, isCurrent, refusal } = state;
  if (refusal) return { word: 'Refused', tone: 'bad', warning: reasonOf(refusal) };
  if (status === 'connecting') return { word: 'Connecting', tone: 'plain' };
  if (status === 'closed' && error)
    return { word: 'Refused', tone: 'bad', warning: reasonOf(error) };
  if (status !== 'live') {
    const cause = outageWords(error);
    const warning = board ? `${cause} What you see may be out of date.` : cause;
    return { word: 'Reconnecting', tone: 'warn', warning };
  }
  if (board?.complete === false) {
    const causes = Object.entries(board.sources)
      .filter(([, { ok }]) => !ok)
      .map(([name]) => KEPT_BY[name] ?? name);
    const warning = `The server can’t show ${causes.join(', nor ')} just now. What you see may be incomplete.`;
    return { word: 'Incomplete', tone: 'warn', warning };
  }
  return isCurrent ? { word: 'Live', tone: 'good' } : { word: 'Syncing', tone: 'plain' };
}

export function Banner({ health: { tone, warning } }: { health: Health }): VNode | null {
  if (warning === undefined) return null;
  return (
    <p class={`banner ${tone}`} role="alert">
      <Icon name="warning" />
      <span>{warning}</span>
    </p>
  );
}
