import { stampedIntent } from '../digest.js';
import type { Plan } from '../plan.js';
import {
  type Agent,
  type Check,
  LogReader,
  payloadOf,
  type Turn,
  type Workload,
} from './scenario.js';

/** So many that they are read on the server's pool. */
const LATE_READ = { events: 1_000, everyMs: 1_000 };

/** Durable appends of one event each. Now and then somebody reads the recent ones from the store. */
export class Appending implements Workload {
  readonly #plan: Plan;
  readonly #agents: Agent[];
  readonly #payload: string;
  #logs = new Map<string, LogReader>();
  /** The appends that were answered and have not been read back: their numbers, by their places. */
  readonly #unread = new Map<string, number>();
  #appended = 0;
  #sharedOffsets = 0;
  #brokenPages = 0;
  #lateReadAtMs = 0;

  constructor(plan: Plan, agents: Agent[]) {
    this.#plan = plan;
    this.#agents = agents;
    this.#payload = payloadOf(plan);
  }

  async prepare(): Promise<void> {
    const { id, call } = this.#agents[0] as Agent;
    if (this.#plan.readsLate) {
      const events = Array.from({ length: LATE_READ.events }, () => ({ kind: 'app.history' }));
      await call('events/append', { ...id, events });
    }
    this.#logs = await LogReader.openAll(this.#agents);
  }

  async act(agent: Agent, stampMs: number): Promise<Turn> {
    const { id, call } = agent;
    const number = ++this.#appended;
    const events = [
      { kind: 'app.load', data: { stamp: stampedIntent(stampMs, this.#payload), number } },
    ];
    const [offset = 0] = (await call('events/append', { ...id, events })).offsets;
    const place = `${id.project} ${offset}`;
    if (this.#unread.has(place)) this.#sharedOffsets += 1;
    this.#unread.set(place, number);

    const hasHistory = this.#plan.readsLate && id.project === this.#agents[0]?.id.project;
    if (!hasHistory || stampMs < this.#lateReadAtMs) return {};
    this.#lateReadAtMs = stampMs + LATE_READ.everyMs;
    return { finish: () => this.#readLate(agent, offset - LATE_READ.events) };
  }

  async check(): Promise<Check[]> {
    for (const [project, log] of this.#logs) {
      for await (const events of log.pages()) {
        for (const { offset, data } of events) {
          const place = `${project} ${offset}`;
          const { number } = (data ?? {}) as { number?: number };
          if (this.#unread.get(place) === number) this.#unread.delete(place);
        }
      }
    }
    const lost = this.#unread.size + this.#sharedOffsets;
    return [
      { promise: 'every append is stored at its offset', broken: lost },
      ...(this.#plan.readsLate
        ? [{ promise: 'a late reader finds no gap', broken: this.#brokenPages }]
        : []),
    ];
  }

  async #readLate({ id: { project }, call }: Agent, after: number): Promise<void> {
    const { events } = await call('events/list', { project, after, limit: LATE_READ.events });
    const isWhole = events.every(({ offset }, index) => offset === after + index + 1);
    if (!isWhole || events.length === 0) this.#brokenPages += 1;
  }
}
