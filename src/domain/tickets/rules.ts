import { stringify } from '../../common/json-text.js';
import { ignore } from '../../common/log.js';
import type { Work } from '../../common/scheduler.js';
import type { Caller } from '../../contracts/operations.js';
import type { Decision } from '../../journal/decision.js';
import type { Project } from '../../journal/project.js';
import type { Applied, Engine, Rules, Service, Wording } from '../../journal/rules.js';
import type { Checked, Output } from '../../protocol/operations/index.js';
import type { Ticket } from '../../protocol/rows.js';
import { isMove } from './ticket.js';
import { createTicket, updateTicket } from './commands.js';
import { History, listHistory, oldChanges } from './history.js';
import { importTickets } from './import.js';
import { listTickets } from './list.js';
import { readyNotice } from './notices.js';
import { firstReady, noteBlocked } from './readiness.js';
import { removeTicket } from './remove.js';
import { assigneeOf, Tickets } from './table.js';
import { takeTicket } from './take.js';
import { recordWork, settleWork } from './work.js';

const title: Wording = ({ data }) => (data as Ticket).title;

export const TICKETS: Rules = {
  tables(undo) {
    const tickets = new Tickets(undo);
    return { history: new History(undo, tickets), tickets };
  },
  commands: {
    'tickets/create': createTicket,
    'tickets/update': updateTicket,
    'tickets/import': importTickets,
    'tickets/take': takeTicket,
    'tickets/record': recordWork,
    'tickets/settle': settleWork,
  },
  queries: { 'tickets/list': listTickets, 'history/list': listHistory },
  signals: {
    'ticket.created': title,
    'ticket.removed': title,
    'ticket.updated': ({ summary, changed, data }) =>
      summary ?? (changed?.some(isMove) ? describeMove(data as Ticket) : undefined),
  },
  spare: [oldChanges],
  service: (engine) => new TicketService(engine),
};

class TicketService implements Service {
  readonly handlers: Service['handlers'] = {
    'tickets/remove': (input, caller) => this.#remove(input, caller),
  };
  readonly #engine: Engine;

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  applied(applied: Applied): void {
    if (applied.events.length === 0) return;
    const { name, tickets } = applied.project;
    if (this.#engine.outbox.isWatched(name, 'tickets')) this.#tellFollowers(applied);
    for (const lane of tickets.freedLanes) this.#tellIfReady(name, lane);
    tickets.freedLanes.clear();
  }

  /** Who was found blocked is not stored, so every assignee's tickets are looked at again. */
  async resume(): Promise<void> {
    for (const name of Array.from(this.#engine.projects.keys()))
      await this.#engine.read(name, noteBlocked);
  }

  /** It sizes its own transactions, and must work beside a ticket that fills one. */
  async #remove(
    input: Checked<'tickets/remove'>,
    caller: Caller,
  ): Promise<Output<'tickets/remove'>> {
    for (let hasBegun = false; ; hasBegun = true) {
      const { isPartial } = await this.#engine.write({
        project: input.project,
        decide: (project, context) => removeTicket(project, { ...input, hasBegun }, context),
        request: { name: 'tickets/remove', input },
        caller,
        isOwn: true,
      });
      if (!isPartial) return {};
    }
  }

  #tellFollowers({ project: { name, tickets }, events, removed }: Applied): void {
    const { outbox } = this.#engine;
    for (const { id, updatedAtMs } of removed?.tickets.rows() ?? []) {
      const tsMs = Math.max(events[0]?.tsMs ?? 0, updatedAtMs + 1);
      outbox.setTicket(name, { id, tsMs, json: undefined, moved: true });
    }
    for (const { kind, data, changed } of events) {
      if (!kind.startsWith('ticket.')) continue;
      const { id, updatedAtMs: tsMs } = data as Ticket;
      const ticket = tickets.get(id);
      const moved = changed?.some(isMove) ?? true;
      outbox.setTicket(name, { id, tsMs, json: ticket && stringify(ticket), moved });
    }
  }

  /** Tells an assignee who came for a ticket in vain, once its paths are free. */
  #tellIfReady(name: string, lane: string): void {
    const assignee = assigneeOf(lane);
    function* decide(project: Project): Work<Decision<void>> {
      const found = yield* firstReady(project, [lane], assignee);
      if (!found || hasUnreadNotice(project, found, assignee)) return { answer: undefined };
      return { answer: undefined, events: [readyNotice(assignee, [found])] };
    }
    this.#engine.write({ project: name, decide, isOwn: true }).catch(ignore);
  }
}

/** Each server that has found the ticket blocked would send one. */
function hasUnreadNotice({ inboxes }: Project, { id }: Ticket, assignee: string): boolean {
  return inboxes
    .unreadAbout(id, assignee)
    .some(({ signal, readAtMs }) => signal.kind === 'assignment.ready' && readAtMs === undefined);
}

function describeMove({ title, status, assignee }: Ticket): string {
  return `${title} (${assignee === undefined ? status : `${status}, ${assignee}`})`;
}
