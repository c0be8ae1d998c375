import type { Change, PeerChange } from '../contracts/changes.js';
import type { Announcement } from '../protocol/rows.js';
import { type News, newsOfEvent, REMOVAL, summaryOf } from '../protocol/signals.js';
import { someOf } from '../protocol/text.js';

export function newsOf(change: Change): News | undefined {
  if (!('change' in change)) return newsOfEvent(change);
  const { tsMs, agent } = change;
  if (change.change === 'removed') return { tsMs, agent, ...REMOVAL };
  const words = wordsForPeer(change);
  if (words === undefined) return undefined;
  return { tsMs, kind: `peer.${change.change}`, agent, summary: summaryOf(words) };
}

function wordsForPeer(change: Exclude<PeerChange, { change: 'removed' }>): string | undefined {
  switch (change.change) {
    case 'announced':
      // The board keeps the very same announcement when it is repeated.
      return change.announcement === change.previous ? undefined : describe(change.announcement);
    case 'withdrew':
      return describe(change.announcement);
    case 'departed':
      if (!change.spoke || change.superseded) return undefined;
      return change.announcements.map(({ intent }) => intent).join('; ') || 'left the board';
  }
}

function describe({ intent, paths }: Announcement): string {
  return paths.length > 0 ? `${intent} (${someOf(paths)})` : intent;
}
