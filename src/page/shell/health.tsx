import type { VNode } from 'preact';
import type { LiveConnection } from '../../client/index.js';
import type { ProjectState } from '../live/project-feed.js';
import { sentence } from '../model/text.js';
import { Icon } from '../ui/icon.js';

/** How far what is on the page can be trusted. */
export interface Health {
  word: 'Live' | 'Connecting' | 'Syncing' | 'Reconnecting' | 'Incomplete' | 'Refused';
  tone: 'good' | 'plain' | 'warn' | 'bad';
  warning?: string;
}

export function healthOf({ status, error }: LiveConnection, state: ProjectState): Health {
  const { board, isCurrent, refusal } = state;
  if (refusal) return { word: 'Refused', tone: 'bad', warning: sentence(refusal.message) };
  if (status === 'connecting') return { word: 'Connecting', tone: 'plain' };
  if (status === 'closed' && error)
    return { word: 'Refused', tone: 'bad', warning: sentence(error.message) };
  if (status !== 'live') {
    const cause = sentence(error?.message ?? 'the connection was lost');
    const warning = board ? `${cause} What you see may be out of date.` : cause;
    return { word: 'Reconnecting', tone: 'warn', warning };
  }
  if (board?.complete === false) {
    const causes = Object.entries(board.sources)
      .filter(([, { ok }]) => !ok)
      .map(([name, { reason = 'no answer' }]) => `${name} (${reason})`);
    const warning = `Could not read: ${causes.join(', ')}. Rows may be missing or out of date.`;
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
