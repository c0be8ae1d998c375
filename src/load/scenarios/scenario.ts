// What a scenario is handed, and what it must answer.
import { randomBytes } from 'node:crypto';
import type { BoardcastClient } from '../../client/index.js';
import type { FeedEvent } from '../../protocol/rows.js';
import type { FeedSocket } from '../feed-socket.js';
import type { Percentiles } from '../figures.js';
import type { Follow, Plan } from '../plan.js';

/** One of the writers. */
export interface Agent {
  id: { project: string; agent: string };
  call: FeedSocket['call'];
}

/** One of a scenario's promises, and how often it was broken. */
export interface Check {
  promise: string;
  broken: number;
}

/** What is left of a turn once its change has been answered. */
export interface Turn {
  /** It was refused as the scenario expects, and so changed nothing. */
  isConflict?: boolean;
  finish?: () => Promise<unknown>;
}

export interface LockFigures {
  /** Grants to an agent that was already waiting when the holder let go. */
  handOffs: number;
  /** From the sending of a release to the next holder's answer. */
  handOffMs: Percentiles;
  waitMs: Percentiles;
  longestQueue: number;
  /** Shares of the time, for the mean lock. */
  held: number;
  handingOff: number;
  /** Of one agent. */
  fewestTurns: number;
  mostTurns: number;
  /** Jain's index of the agents' turns: 1 when all had as many, and 1/n when one had all. */
  fairness: number;
}

/** A scenario at work, on all the projects of a run. */
export interface Workload {
  prepare?(): Promise<void>;
  /** Forgets the figures so far. Broken promises are never forgotten. */
  begin?(): void;
  act(agent: Agent, stampMs: number): Promise<Turn | void>;
  /** Called while no turn is under way. */
  check?(): Promise<Check[]>;
  lockFigures?(): LockFigures;
}

/** The module that `--script` names. */
export interface Script {
  default(
    client: BoardcastClient,
    turn: { number: number; payload: string; stamp: () => string },
  ): unknown;
  /** Once for each project, before any socket follows it. */
  setup?(client: BoardcastClient): unknown;
  follow?: Follow;
}

/** Of chance letters, so that nothing on its way can compress it. */
export function payloadOf({ payloadBytes }: Plan): string {
  return randomBytes(payloadBytes).toString('base64').slice(0, payloadBytes);
}

const EVENTS_PER_PAGE = 2_000;

/** Reads what a project's log has gained, from where it ended when this was opened. */
export class LogReader {
  readonly #agent: Agent;
  #offset: number;

  private constructor(agent: Agent, offset: number) {
    this.#agent = agent;
    this.#offset = offset;
  }

  /** One for each project, by its name. */
  static async openAll(agents: Agent[]): Promise<Map<string, LogReader>> {
    const opening = onePerProject(agents).map(
      async (agent) => [agent.id.project, new LogReader(agent, await headOfLog(agent))] as const,
    );
    return new Map(await Promise.all(opening));
  }

  /** A page holds whole transactions. */
  async *pages(): AsyncIterable<FeedEvent[]> {
    const { id, call } = this.#agent;
    for (let isLast = false; !isLast;) {
      const range = { project: id.project, after: this.#offset, limit: EVENTS_PER_PAGE };
      const { events, lastOffset, lag } = await call('events/list', range);
      isLast = lag === 0 || lastOffset <= this.#offset;
      this.#offset = lastOffset;
      yield events;
    }
  }
}

export async function headOfLog({ id: { project }, call }: Agent): Promise<number> {
  const { lastOffset, lag } = await call('events/list', { project, limit: 1 });
  return lastOffset + lag;
}

export function onePerProject(agents: Agent[]): Agent[] {
  return [...new Map(agents.map((agent) => [agent.id.project, agent])).values()];
}
