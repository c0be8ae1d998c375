// Keeps a local copy of the blackboard, or of the tickets, up to date from its stream.
import { applyPatch } from '../protocol/blackboard.js';
import type { BoardcastError } from '../protocol/errors.js';
import type { Message } from '../protocol/messages.js';
import type { Blackboard, Signal, Ticket } from '../protocol/rows.js';
import { TicketReducer } from '../domain/tickets/stream.js';
import type { Subscribe } from './subscription.js';

export interface BlackboardOptions {
  project?: string;
  /** The waiters come as `queue`, and `waiting` is empty, so that a hand-off is a small patch. */
  brief?: boolean;
  /** With `epoch`: also deliver the signals after this cursor. By default they start now. */
  after?: string;
  epoch?: string;
  /** Each call brings a new object. Lists and rows that didn't change keep their identity. */
  onChange?: (blackboard: Blackboard) => void;
  onSignals?: (signals: Signal[]) => void;
  /** Signals were missed, as when the server restarted. A fresh board follows. */
  onResync?: (reason: string) => void;
  onError?: (error: BoardcastError) => void;
}

export interface BlackboardFollower {
  /** The latest board; undefined until the first arrives. */
  readonly blackboard: Blackboard | undefined;
  close(): void;
}

export function followBlackboard(
  subscribe: Subscribe,
  { project, brief, after, epoch, onChange, onSignals, onResync, onError }: BlackboardOptions,
): BlackboardFollower {
  let current: { version: number; blackboard: Blackboard } | undefined;

  function update(version: number, blackboard: Blackboard): void {
    current = { version, blackboard };
    onChange?.(blackboard);
  }

  function onMessage({ event, data }: Message): void {
    if (event === 'blackboard.snapshot') update(data.version, data.blackboard);
    else if (event === 'blackboard.signals' && data.signals.length > 0) onSignals?.(data.signals);
    else if (event === 'stream.resync') onResync?.(data.reason);
    else if (event === 'blackboard.patch') {
      if (current?.version === data.base)
        update(data.version, applyPatch(current.blackboard, data));
      else subscription.resume();
    }
  }

  const subscription = subscribe(
    { follow: 'blackboard', frames: 'patch,signals', project, brief, after, epoch },
    { onMessage, onError },
  );
  return {
    get blackboard() {
      return current?.blackboard;
    },
    close: () => subscription.close(),
  };
}

export interface TicketsOptions {
  project?: string;
  /** Called when a bootstrap has finished and after each change, never with half a board. */
  onChange?: (tickets: Ticket[]) => void;
  onError?: (error: BoardcastError) => void;
}

export interface TicketsFollower {
  readonly tickets: Ticket[];
  /** False during a bootstrap, when `tickets` may lack some and still hold removed ones. */
  readonly synced: boolean;
  close(): void;
}

export function followTickets(
  subscribe: Subscribe,
  { project, onChange, onError }: TicketsOptions,
): TicketsFollower {
  const reducer = new TicketReducer();
  let isNotifyQueued = false;

  function onMessage(message: Message): void {
    const hasChanged = reducer.apply(message);
    if (reducer.lostRecords) subscription.resume();
    else if (hasChanged && !isNotifyQueued) {
      // Listing costs as much as there are tickets, so records that arrive together share one.
      isNotifyQueued = true;
      queueMicrotask(notify);
    }
  }

  function notify(): void {
    isNotifyQueued = false;
    if (reducer.synced) onChange?.(reducer.tickets);
  }

  const subscription = subscribe({ follow: 'tickets', project }, { onMessage, onError });
  return {
    get tickets() {
      return reducer.tickets;
    },
    get synced() {
      return reducer.synced;
    },
    close: () => subscription.close(),
  };
}
