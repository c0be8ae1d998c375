import { setTimeout as sleep } from 'node:timers/promises';
import { BoardcastError, invalid, messageOf } from '../protocol/errors.js';
import type { Ticket } from '../protocol/rows.js';
import { stopwatchMs } from '../runtime/index.js';
import { rowsOfBlackboard, type StreamPosition } from './continuity.js';
import { FeedSocket } from './feed-socket.js';
import { Latencies, Timeline } from './figures.js';
import { request } from './metrics.js';
import { keepPace, type Pace } from './pace.js';
import {
  followsSignals,
  mixOf,
  type Part,
  type Plan,
  projectsOf,
  type Stream,
  streamsOf,
} from './plan.js';
import { fill, workloadOf } from './scenarios/index.js';
import { type Agent, headOfLog, type Script, type Workload } from './scenarios/scenario.js';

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

/** The least and the most changes that may have been made, for one stream. */
export type Made = Record<'least' | 'most', number>;

export interface Written {
  changes: Changes;
  made: Made[];
  /** From when a turn was due until its answer, by scenario; and until it was sent. */
  turns: Map<string, Latencies>;
  late: Latencies;
}

const ANSWER_WITHIN_MS = 15_000;
const CONNECTS_AT_ONCE = 100;
const PINGS_PER_SECOND = 20;
/** Its multiples fall evenly between 0 and 1, also if only every nth is taken, as by one project. */
const GOLDEN_RATIO = (Math.sqrt(5) - 1) / 2;

/** The agents of a run, each on a `/feed/ws` of its own. They are dealt to the projects in turn. */
export class Writers {
  /** The name under which the first has written, once it has. */
  wroteAs: string | undefined;
  readonly workloads: Workload[] = [];
  readonly #plan: Plan;
  readonly #mix: Part[];
  readonly #streams: Stream[];
  readonly #agents: Agent[] = [];
  readonly #sockets: FeedSocket[] = [];
  /** To the sockets' server, if that is another: its cursors are its own. */
  #reader: FeedSocket | undefined;

  constructor(plan: Plan) {
    this.#plan = plan;
    this.#mix = mixOf(plan);
    this.#streams = streamsOf(plan);
  }

  /** Puts every writer on the board, and fills it. */
  async connect(script?: Script, signal?: AbortSignal): Promise<void> {
    const [plan, agents] = [this.#plan, this.#agents];
    const [projects, nameOf] = [projectsOf(plan), await namerFor(plan)];
    for (let number = 0; number < plan.writers; number += 1) {
      agents.push({
        id: { project: projects[number % projects.length] as string, agent: nameOf(number) },
        call: (name, input) => (this.#sockets[number] as FeedSocket).call(name, input),
      });
    }
    for (let start = 0; start < agents.length; start += CONNECTS_AT_ONCE) {
      signal?.throwIfAborted();
      const joining = agents
        .slice(start, start + CONNECTS_AT_ONCE)
        .map(async ({ id, call }, at) => {
          this.#sockets[start + at] = await FeedSocket.open(plan);
          await inTime(call('peers/announce', { ...id, intent: 'waiting' }));
          this.wroteAs ??= id.agent;
        });
      await Promise.allSettled(joining);
      await Promise.all(joining);
    }
    if (plan.followAt) this.#reader = await FeedSocket.open({ ...plan, url: plan.followAt });
    for (const agent of agents.slice(0, plan.projects)) {
      for (const calls of fill(agent, plan, (number) => nameOf(plan.writers + number))) {
        signal?.throwIfAborted();
        await inTime(calls());
      }
    }
    for (const { name } of this.#mix) this.workloads.push(workloadOf(name, plan, agents, script));
    for (const workload of this.workloads) await workload.prepare?.();
  }

  /** Resolves when every turn is over, or none has ended for a long time. */
  async write(pace: Pace, calls = new Timeline(stopwatchMs(), pace.durationMs)): Promise<Written> {
    const { projects, holdMs } = this.#plan;
    const counts = { sent: 0, answered: 0, conflicts: 0, refused: 0, skipped: 0 };
    const changes: Changes = { ...counts, firstRefusal: undefined };
    const made = this.#streams.map((): Made => ({ least: 0, most: 0 }));
    const turns = new Map(this.#mix.map(({ name }) => [name, new Latencies()]));
    const late = new Latencies();
    const follows = this.#streams.slice(0, made.length / projects).map(({ follow }) => follow);
    let lastEndMs = 0;

    const takeTurn = async (part: Part, number: number, stampMs: number): Promise<void> => {
      const workload = this.workloads[this.#mix.indexOf(part)] as Workload;
      const stream = (number % projects) * follows.length + follows.indexOf(part.follow);
      const range = made[stream] as Made;
      changes.sent += 1;
      range.most += 1;
      late.record(stopwatchMs() - stampMs);
      try {
        // Nobody knows how many changes a user's turn makes, or on which stream.
        if (part.name === 'script') for (const each of made) each.most = Infinity;
        const turn = await workload.act(this.#agents[number] as Agent, stampMs);
        const nowMs = stopwatchMs();
        calls.count(nowMs, 1);
        calls.record(nowMs, nowMs - stampMs);
        turns.get(part.name)?.record(nowMs - stampMs);
        if (turn?.isConflict)
          [changes.conflicts, range.most] = [changes.conflicts + 1, range.most - 1];
        else if (part.name !== 'script') range.least += 1;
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
          await takeTurn(this.#partOf(changes.sent), number, stopwatchMs());
      };
      for (const number of numbers) void work(number);
      await sleep(pace.durationMs);
    } else {
      const free = Array.from({ length: projects }, (): number[] => []);
      for (const number of numbers) free[number % projects]?.push(number);
      await keepPace(pace, (stampMs, index) => {
        const part = this.#partOf(index);
        if (!part.isSerial) return void takeTurn(part, index % numbers.length, stampMs);
        const agents = free[index % projects] as number[];
        const number = agents.shift();
        if (number === undefined) changes.skipped += 1;
        else void takeTurn(part, number, stampMs).then(() => agents.push(number));
      });
    }

    lastEndMs = stopwatchMs();
    const isHopeless = (): boolean => stopwatchMs() > lastEndMs + holdMs + ANSWER_WITHIN_MS;
    while (changes.answered + changes.refused < changes.sent && !isHopeless()) await sleep(5);
    return { changes: { ...changes }, made, turns, late };
  }

  /** Times round trips that the server only has to read. The last ones are in once `heads` has answered. */
  async ping({ durationMs, signal }: Pace): Promise<Latencies> {
    const trips = new Latencies();
    const socket = this.#sockets[0] as FeedSocket;
    socket.onPong = (tripMs) => trips.record(tripMs);
    await keepPace({ rate: PINGS_PER_SECOND, durationMs, signal }, () => socket.ping());
    return trips;
  }

  /** Where each stream stands once it has carried every answered write. */
  heads(): Promise<StreamPosition[]> {
    const [reader, perProject] = [this.#reader, this.#streams.length / this.#plan.projects];
    const heads = this.#streams.map(({ follow }, index) => {
      const agent = this.#agents[Math.floor(index / perProject)] as Agent;
      const asker = reader ? { ...agent, call: reader.call.bind(reader) } : agent;
      return headOf(asker, follow, this.#plan);
    });
    return inTime(Promise.all(heads));
  }

  close(): void {
    for (const socket of [...this.#sockets, this.#reader]) socket?.close();
  }

  /** The same in every run, so that two runs differ by the server alone. */
  #partOf(index: number): Part {
    let place = (index * GOLDEN_RATIO) % 1;
    return this.#mix.find(({ share }) => (place -= share) < 0) ?? (this.#mix[0] as Part);
  }
}

/** Names that the token may act as. */
async function namerFor(plan: Plan): Promise<(number: number) => string> {
  const session = plan.token ? await request(plan, '/session') : '{}';
  const { agents: held } = JSON.parse(session) as { agents?: string[] };
  const stem = held?.find((name) => name.endsWith('*'))?.slice(0, -1);
  if (!held || stem !== undefined) return (number) => `${stem ?? ''}writer-${number}`;
  return (number) => {
    const name = held[Math.floor(number / plan.projects)];
    if (name !== undefined) return name;
    const remedy = `Use --writers ${held.length * plan.projects} and no --fill, or a token held to a name with *`;
    throw invalid(
      'token',
      `may act only as ${held.join(', ')}, and each agent needs a name. ${remedy}`,
    );
  };
}

/** As much of it as the plan's sockets are shown. */
async function headOf(agent: Agent, follow: Stream['follow'], plan: Plan): Promise<StreamPosition> {
  const { project } = agent.id;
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
  const { cursor, version, blackboard } = await agent.call('blackboard/get', { project });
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
