import { useMemo } from 'preact/hooks';
import { workerOf } from '../../domain/landings/landing.js';
import { type Need, needsOf } from '../model/needs.js';
import type { Queues } from '../model/queues.js';
import { Cell, useCell } from './cell.js';
import { useUnread } from './inbox.js';
import { myName } from './preferences.js';
import { useProjectClient } from './project-client.js';
import { useList } from './reading.js';
import { serverNow } from './session.js';

const STOPPED = new Cell(0);

/** What needs the person, from the streams and the store, and whether all of it has come. */
export function useNeeds(queues: Queues): { needs: Need[]; isWhole: boolean } {
  const { board, tickets, isCurrent } = useCell(useProjectClient().feed.state);
  const me = useCell(myName);
  const unread = useUnread();
  const own = board?.claims.filter(({ agent, ticket }) => agent === me && ticket === undefined);
  const held = new Set(own?.map(({ id }) => id));
  const { rows: taken } = useList(
    'handovers/list',
    held.size > 0 && {},
    (page) =>
      page.handovers.filter((it) => it.takenBy === me && it.claims.some((id) => held.has(id))),
    [...held].join(),
  );
  // Only a queue that nobody works becomes a card by time alone.
  const isLeft = board?.landings.some((landing) => !workerOf(landing, board.claims));
  const nowMs = useCell(isLeft ? serverNow : STOPPED);
  const needs = useMemo(
    () => (board ? needsOf(board, tickets, queues, { nowMs, me, unread, taken }) : []),
    [board, tickets, queues, nowMs, me, unread, taken],
  );
  return { needs, isWhole: isCurrent && board?.complete === true && unread !== undefined };
}
