import type { StartPosition } from '../../contracts/feed.js';
import { BoardcastError } from '../../protocol/errors.js';
import type { LogState } from '../log-state.js';
import { pruned } from './reading.js';

export function requireEpoch(epoch: string, given: string | undefined): void {
  if (given === undefined || given === epoch) return;
  const message = `the position is of epoch ${given}, and this store's is ${epoch}`;
  throw new BoardcastError('cursor_ahead', message, { epoch });
}

export function requireWritten({ head }: LogState, offset: number): void {
  if (offset <= head.offset) return;
  const message = `offset ${offset} is past the head of the log, which is ${head.offset}`;
  throw new BoardcastError('cursor_ahead', message, { head: head.offset });
}

/** The offset that a reader starts after. One that can't be served is refused, never moved. */
export function locate(log: LogState, epoch: string, position: StartPosition): number {
  requireEpoch(epoch, position.epoch);
  const committed =
    position.consumer === undefined ? undefined : log.consumers.get(position.consumer);
  const after = position.after ?? committed ?? log.floor;
  requireWritten(log, after);
  if (after < log.floor) throw pruned(after, log.floor);
  return after;
}
