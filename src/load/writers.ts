import { setTimeout as sleep } from 'node:timers/promises';
import { BoardcastError, messageOf } from '../protocol/errors.js';
import type { Ticket } from '../protocol/rows.js';
import { stopwatchMs } from '../runtime/index.js';
import { rowsOfBlackboard } from './board-copy.js';
import type { StreamPosition } from './continuity.js';
import { FeedSocket } from './feed-socket.js';
import { Timeline } from './figures.js';
import { keepPace, type Pace } from './pace.js';
import { followsSignals, type Plan, projectsOf } from './plan.js';
import { SCENARIOS } from './scenarios/index.js';
import { type Agent, headOfLog, type Workload } from './scenarios/scenario.js';

/** Counts of turns. */
export interface Changes {
  sent: number;
  answered: number;
  /** Of the answered, those that were refused as the scenario expects. */
  conflicts: number;
  refused: number;
  firstRefusal: string | undefined;
  /** They were due while every agent was in the middle of a turn, and were never sent. */
  skipped: number;
}

export interface Written {
  changes: Changes;
  /** For each project, the least and the most changes that may have been made. */
  made: { least: number; most: number }[];
  calls: Timeline;
}

const ANSWER_WITHIN_MS = 15_000;
const CONNECTS_AT_ONCE = 100;

/** The agents of a run, each on a `/feed/ws` of its own. They are dealt to the projects in turn. */
export class Writers {
  hasWritten = false;
  readonly workload: Workload;
  readonly #plan: Plan;
  readonly #agents: Agent[];
  readonly #sockets: FeedSocket[] = [];
  /** To the sockets' server, if that is another: its cursors are its own. */
  #reader: FeedSocket | undefined;

  constructor(plan: Plan) {
    this.#plan = plan;
    const projects = projectsOf(plan);
    this.#agents = Array.from({ length: plan.writers }, (_, number) => ({
      id: { project: projects[number % projects.length] as string, agent: `writer-${number}` },
      call: (name, input) => (this.#sockets[number] as FeedSocket).call(name, input),
    }));
    this.workload = SCENARIOS[plan.scenario].create(plan, this.#agents);
  }

  /** Puts every writer on the board. */
  async connect(): Promise<void> {
    for (let start = 0; start < this.#agents.length; start += CONNECTS_AT_ONCE) {
      const some = this.#agents.slice(start, start + CONNECTS_AT_ONCE);
      const joining = some.map(async ({ id, call }, index) => {
        this.#sockets[start + index] = await FeedSocket.open(this.#plan);
        await inTime(call('peers/announce', { ...id, intent: 'waiting' }));
        this.hasWritten = true;
      });
      await Promise.allSettled(joining);
      await Promise.all(joining);
    }
    const { followAt, token } = this.#plan;
    if (followAt) this.#reader = await FeedSocket.open({ url: followAt, token });
    await inTime(this.workload.prepare?.());
  }

  /** Resolves when every turn is over, or none has ended for a long time. */
  async write(pace: Pace, calls = new Timeline(stopwatchMs(), pace.durationMs)): Promise<Written> {
    const { projects, scenario, holdMs } = this.#plan;
    const counts = { sent: 0, answered: 0, conflicts: 0, refused: 0, skipped: 0 };
    const changes: Changes = { ...counts, firstRefusal: undefined };
    const made = Array.from({ length: projects }, () => ({ least: 0, most: 0 }));
    let lastEndMs = 0;

    const takeTurn = async (number: number, stampMs: number): Promise<void> => {
      const range = made[number % projects] as Written['made'][number];
      changes.sent += 1;
      range.most += 1;
      try {
        const turn = await this.workload.act(this.#agents[number] as Agent, stampMs);
        const nowMs = stopwatchMs();
        calls.count(nowMs, 1);
        calls.record(nowMs, nowMs - stampMs);
        if (turn?.isConflict)
          [changes.conflicts, range.most] = [changes.conflicts + 1, range.most - 1];
        else range.least += 1;
        if (turn?.finish) await turn.finish();
        changes.answered += 1;
      } catch (error) {
        changes.refused += 1;
        changes.firstRefusal ??= messageOf(error);
      }
      lastEndMs = stopwatchMs();
    };

    const numbers = [...this.#agents.keys()];
    if (pace.rate === Infinity) {
      const endMs = stopwatchMs() + pace.durationMs;
      const work = async (number: number): Promise<void> => {
        while (stopwatchMs() < endMs && changes.refused === 0)
          await takeTurn(number, stopwatchMs());
      };
      for (const number of numbers) void work(number);
      await sleep(pace.durationMs);
    } else if (SCENARIOS[scenario].isSerial) {
      const free = made.map((): number[] => []);
      for (const number of numbers) free[number % projects]?.push(number);
      await keepPace(pace, (stampMs, index) => {
        const agents = free[index % projects] as number[];
        const number = agents.shift();
        if (number === undefined) changes.skipped += 1;
        else void takeTurn(number, stampMs).then(() => agents.push(number));
      });
    } else await keepPace(pace, (stampMs, index) => void takeTurn(index % numbers.length, stampMs));

    lastEndMs = stopwatchMs();
    const isHopeless = (): boolean => stopwatchMs() > lastEndMs + holdMs + ANSWER_WITHIN_MS;
    while (changes.answered + changes.refused < changes.sent && !isHopeless()) await sleep(5);
    return { changes: { ...changes }, made, calls };
  }

  /** Where each project's stream stands once it has carried every answered write. */
  heads(): Promise<StreamPosition[]> {
    const reader = this.#reader;
    const agents = this.#agents
      .slice(0, this.#plan.projects)
      .map((agent): Agent => (reader ? { ...agent, call: reader.call.bind(reader) } : agent));
    return inTime(Promise.all(agents.map((agent) => headOf(agent, this.#plan))));
  }

  close(): void {
    for (const socket of [...this.#sockets, this.#reader]) socket?.close();
  }
}

/** As much of it as the plan's stream can show. */
async function headOf(agent: Agent, plan: Plan): Promise<StreamPosition> {
  const { project } = agent.id;
  const { follow, brief } = SCENARIOS[plan.scenario];
  if (follow === 'events') return { cursor: await headOfLog(agent) };
  if (follow === 'tickets') {
    const tickets: Ticket[] = [];
    let after: string | undefined;
    do {
      const page = await agent.call('tickets/list', { project, after, limit: 5_000 });
      tickets.push(...page.tickets);
      after = page.next;
    } while (after !== undefined);
    const updatedAtMs = tickets.reduce((newest, it) => Math.max(newest, it.updatedAtMs), 0);
    return { updatedAtMs, rows: new Map(tickets.map((ticket) => [ticket.id, ticket])) };
  }
  const { cursor, version, blackboard } = await agent.call('blackboard/get', { project, brief });
  return {
    ...(followsSignals(plan) && { cursor: Number(cursor) }),
    ...(plan.frames !== 'signals' && { version, rows: rowsOfBlackboard(blackboard) }),
  };
}

export function inTime<Answer>(
  call: Promise<Answer> | Answer,
  timeoutMs = ANSWER_WITHIN_MS,
): Promise<Answer> {
  return new Promise((resolve, reject) => {
    const message = `the server gave no answer in ${timeoutMs / 1000} s`;
    const timer = setTimeout(() => reject(new BoardcastError('unavailable', message)), timeoutMs);
    void Promise.resolve(call)
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}
