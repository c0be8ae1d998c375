import type {
  Blackboard,
  BoardcastError,
  LiveConnection,
  Message,
  Signal,
  Subscription,
  Ticket,
} from '../../client/index.js';
import { TicketReducer } from '../../domain/tickets/stream.js';
import type { Tickets } from '../model/columns.js';
import { SignalLog } from '../model/signal-log.js';
import { Cell } from './cell.js';

export interface ProjectState {
  /** The last that was received. It stays while the connection is down. */
  board: Blackboard | undefined;
  tickets: Tickets | undefined;
  signals: readonly Signal[];
  /** Signals that were shown earlier are gone, as after a restart. */
  hasSignalGap: boolean;
  /** Whether the board and the tickets have both been received whole on this connection. */
  isCurrent: boolean;
  /** The server won't show this project. */
  refusal: BoardcastError | undefined;
}

/** However fast changes come, they are drawn this often at most. The first is drawn at once. */
const THROTTLE_MS = 100;

/** Follows one project, and publishes all that is known of it at a pace that a page can draw. */
export class ProjectFeed {
  readonly state: Cell<ProjectState>;
  /** Each batch of signals as it comes, unthrottled. */
  readonly pushed = new Cell<readonly Signal[]>([]);
  readonly #connection: LiveConnection;
  readonly #project: string;
  readonly #reducer = new TicketReducer();
  readonly #ticketStream: Subscription;
  readonly #closers: (() => void)[];
  #next: ProjectState = {
    board: undefined,
    tickets: undefined,
    signals: [],
    hasSignalGap: false,
    isCurrent: false,
    refusal: undefined,
  };
  #log = new SignalLog();
  #pastReadInto: SignalLog | undefined;
  #hasBoard = false;
  #hasTickets = false;
  /** The tickets that have changed since the last drawing. */
  #changed: Set<string> | 'all' = new Set();
  #isDue = false;
  #isThrottled = false;

  constructor(connection: LiveConnection, project: string) {
    this.#connection = connection;
    this.#project = project;
    this.state = new Cell(this.#next);
    const onError = (refusal: BoardcastError): void => this.#change({ refusal });
    const follower = connection.followBlackboard({
      project,
      brief: true,
      onChange: (board) => this.#onBoard(board),
      onSignals: (signals) => {
        this.#log.add(signals);
        this.#change({});
        this.pushed.set(signals);
      },
      onResync: () => {
        this.#log = new SignalLog();
        this.#hasBoard = false;
        this.#change({ hasSignalGap: true });
      },
      onError,
    });
    // Not `followTickets`, which lists every ticket for each record, even in an import of thousands.
    this.#ticketStream = connection.subscribe(
      { follow: 'tickets', project },
      { onMessage: (message) => this.#onTickets(message), onError },
    );
    const stopListening = connection.onStatus(() => {
      this.#hasBoard = this.#hasTickets = false;
      // Not throttled, or the page would say "Live" of a connection that is gone.
      this.#publish();
    });
    this.#closers = [() => follower.close(), () => this.#ticketStream.close(), stopListening];
  }

  /** With what has arrived and is not yet drawn. */
  get latest(): ProjectState {
    if (this.#isDue) this.#publish();
    return this.state.value;
  }

  /** Shows a ticket from a call's answer, ahead of the stream. The newer of the two wins. */
  show(ticket: Ticket): void {
    const record = { producerId: 'answers', seq: 1, tsMs: ticket.updatedAtMs };
    this.#onTickets({ event: 'tickets.record', data: { ...record, kind: 'ticket', data: ticket } });
    this.#publish();
  }

  close(): void {
    for (const close of this.#closers) close();
  }

  #onBoard(board: Blackboard): void {
    if (!this.#hasBoard && this.#pastReadInto !== this.#log) void this.#readPast(this.#log);
    this.#hasBoard = true;
    this.#change({ board });
  }

  #onTickets(message: Message): void {
    if (!this.#reducer.apply(message)) return;
    if (this.#reducer.lostRecords) this.#ticketStream.resume();
    if (message.event !== 'tickets.record') {
      this.#hasTickets = this.#reducer.synced;
      this.#changed = 'all';
    } else if (this.#changed !== 'all') this.#changed.add(message.data.data.id);
    this.#change({});
  }

  async #readPast(log: SignalLog): Promise<void> {
    this.#pastReadInto = log;
    const project = this.#project;
    try {
      let page = await this.#connection.call('signals/list', { project });
      let past = page.signals;
      while (page.next !== undefined) {
        const { next: after, epoch } = page;
        page = await this.#connection.call('signals/list', { project, after, epoch });
        past = past.concat(page.signals);
      }
      log.setPast(past);
      this.#change({});
    } catch {
      // The board that follows the next reconnect asks again.
      if (this.#pastReadInto === log) this.#pastReadInto = undefined;
    }
  }

  #change(change: Partial<ProjectState>): void {
    this.#next = { ...this.#next, ...change };
    this.#isDue = true;
    if (!this.#isThrottled) this.#publishThrottled();
  }

  #publishThrottled(): void {
    this.#isThrottled = this.#isDue;
    if (!this.#isDue) return;
    this.#publish();
    setTimeout(() => this.#publishThrottled(), THROTTLE_MS);
  }

  #takeTickets(): Tickets | undefined {
    const changed = this.#changed;
    this.#changed = new Set();
    if (changed === 'all') return new Map(this.#reducer.tickets.map((it) => [it.id, it]));
    if (changed.size === 0) return this.#next.tickets;
    const tickets = new Map(this.#next.tickets);
    for (const id of changed) {
      const ticket = this.#reducer.get(id);
      if (ticket) tickets.set(id, ticket);
      else tickets.delete(id);
    }
    return tickets;
  }

  #publish(): void {
    const tickets = this.#reducer.synced ? this.#takeTickets() : this.#next.tickets;
    this.#isDue = false;
    const isCurrent = this.#hasBoard && this.#hasTickets;
    this.#next = { ...this.#next, tickets, signals: this.#log.signals, isCurrent };
    this.state.set(this.#next);
  }
}
