import type { BoardcastError } from '../protocol/errors.js';
import type { Message } from '../protocol/messages.js';
import type { Ticket } from '../protocol/rows.js';
import { TicketReducer } from '../protocol/tickets.js';
import type { Subscribe } from './subscription.js';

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
  let isTelling = false;

  function onMessage(message: Message): void {
    const hasChanged = reducer.apply(message);
    if (reducer.lostRecords) subscription.resume();
    else if (hasChanged && !isTelling) {
      // Listing costs as much as there are tickets, so records that arrive together share one.
      isTelling = true;
      queueMicrotask(tell);
    }
  }

  function tell(): void {
    isTelling = false;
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
