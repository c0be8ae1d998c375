// The messages that the person has yet to read. The store keeps that, so every browser agrees.
import { useEffect } from 'preact/hooks';
import type { Signal } from '../../client/index.js';
import { reaches } from '../../protocol/names.js';
import type { BoardMessage } from '../../protocol/rows.js';
import { Cell, useCell } from './cell.js';
import { myName } from './preferences.js';
import { useProjectClient } from './project-client.js';
import { useList, useNews } from './reading.js';

const NONE: Signal[] = [];

/** Counts the times when something may have been read, here or elsewhere. */
const readings = new Cell(0);
const readAgain = (): void => readings.set(readings.value + 1);

const isVisible = new Cell(!document.hidden);

addEventListener('focus', readAgain);
document.addEventListener('visibilitychange', () => isVisible.set(!document.hidden));

export function useUnread(): Signal[] | undefined {
  const { canWrite } = useProjectClient();
  const me = useCell(myName);
  const news = useNews(
    ({ kind, agent, to = [] }) =>
      kind.startsWith('message.') && (agent === me || to.some((name) => reaches(name, me ?? ''))),
  );
  const input = canWrite && me !== undefined && { for: me, kinds: 'message.*' };
  const version = news + useCell(readings);
  const { rows, error } = useList('inbox/list', input, (page) => page.signals, version);
  return rows ?? (input && error === undefined ? undefined : NONE);
}

/** Marks messages as read, once they are before the person's eyes. */
export function useReadMarks(shown: readonly BoardMessage[]): void {
  const client = useProjectClient();
  const ids = new Set(shown.map(({ id }) => id));
  const [unread = NONE, isSeen] = [useUnread(), useCell(isVisible)];
  const cursors = unread.filter(({ subject = '' }) => ids.has(subject)).map((it) => it.cursor);
  useEffect(() => {
    if (!isSeen || cursors.length === 0) return;
    // One that fails stays unread, which its card shows.
    const marks = cursors.map((cursor) => client.write('inbox/take', { cursor }));
    void Promise.allSettled(marks).then(readAgain);
  }, [cursors.join(), isSeen]);
}
