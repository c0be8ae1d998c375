import { getOrCreate } from '../../common/collections.js';
import { stampedIntent } from '../digest.js';
import type { Agent, Check, Workload } from './scenario.js';

/** Older ones are removed, so that the board stays one size however long the run. */
const DONE_TICKETS_KEPT = 200;

/** A turn is a ticket's life: an agent creates one, takes whichever is next, and finishes that. */
export class Ticketing implements Workload {
  /** By project. The done ones stand oldest first, each with the agent who may remove it. */
  readonly #taken = new Map<string, { doing: Set<string>; done: Map<string, string> }>();
  #created = 0;
  #takenTwice = 0;
  #emptyHanded = 0;
  readonly #body: string | undefined;

  constructor(payload: string) {
    this.#body = payload || undefined;
  }

  async act({ id, call }: Agent, stampMs: number): Promise<void> {
    const { doing, done } = getOrCreate(this.#taken, id.project, () => ({
      doing: new Set<string>(),
      done: new Map<string, string>(),
    }));
    const number = ++this.#created;
    const work = { title: `Ticket ${number}`, paths: [`work/${number}.ts`], priority: 0 };
    await call('tickets/create', { ...id, ...work, body: this.#body });
    // Each agent has added one before it takes one, so one is always ready.
    const { ticket } = await call('tickets/take', id);
    if (!ticket) this.#emptyHanded += 1;
    if (!ticket) throw new Error('tickets/take found no ticket');
    if (doing.has(ticket.id) || done.has(ticket.id)) this.#takenTwice += 1;
    doing.add(ticket.id);

    const [[oldest, agent] = []] = done.size >= DONE_TICKETS_KEPT ? done : [];
    const removal = oldest && agent && done.delete(oldest) && { ...id, agent, ticket: oldest };
    const finished = { ticket: ticket.id, status: 'done', title: stampedIntent(stampMs) } as const;
    await Promise.all([
      removal && call('tickets/remove', removal),
      call('tickets/update', { ...id, ...finished }),
    ]);
    doing.delete(ticket.id);
    done.set(ticket.id, id.agent);
  }

  async check(): Promise<Check[]> {
    return [
      { promise: 'no ticket is taken twice', broken: this.#takenTwice },
      { promise: 'a ready ticket is handed out', broken: this.#emptyHanded },
    ];
  }
}
