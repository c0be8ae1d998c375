import { createHistogram, performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { BoardcastError, messageOf } from '../protocol/errors.js';
import { stopwatchMs } from '../runtime/index.js';
import type { StreamPosition } from './continuity.js';
import { stampedIntent } from './digest.js';
import { FeedSocket } from './feed-socket.js';
import { type Percentiles, percentilesOf, recordMs } from './figures.js';
import { keepPace, type Pace } from './pace.js';
import type { Plan } from './plan.js';

export interface Written {
  sent: number;
  answered: number;
  refused: number;
  firstRefusal: string | undefined;
  callMs: Percentiles;
  /** The share of the time in which the writers' thread was working. */
  busy: number;
}

const ANSWER_WITHIN_MS = 15_000;
const CONNECTS_AT_ONCE = 100;

/** Agents that announce in turn, each over a `/feed/ws` of its own. */
export class Writers {
  hasWritten = false;
  readonly #plan: Plan;
  readonly #sockets: FeedSocket[] = [];

  constructor(plan: Plan) {
    this.#plan = plan;
  }

  /** Puts every writer on the board. */
  async connect(): Promise<void> {
    const { writers } = this.#plan;
    for (let start = 0; start < writers; start += CONNECTS_AT_ONCE) {
      const length = Math.min(CONNECTS_AT_ONCE, writers - start);
      const joining = Array.from({ length }, async () => {
        const number = this.#sockets.push(await FeedSocket.open(this.#plan)) - 1;
        await inTime(this.#announce(number, 'waiting'));
        this.hasWritten = true;
      });
      await Promise.allSettled(joining);
      await Promise.all(joining);
    }
  }

  async write(pace: Pace): Promise<Written> {
    const calls = createHistogram();
    const utilization = performance.eventLoopUtilization();
    const tally = {
      sent: 0,
      answered: 0,
      refused: 0,
      firstRefusal: undefined as string | undefined,
    };
    await keepPace(pace, (stampMs, index) => {
      tally.sent += 1;
      this.#announce(index % this.#sockets.length, stampedIntent(stampMs)).then(
        () => {
          tally.answered += 1;
          recordMs(calls, stopwatchMs() - stampMs);
        },
        (error: unknown) => {
          tally.refused += 1;
          tally.firstRefusal ??= messageOf(error);
        },
      );
    });
    const busy = performance.eventLoopUtilization(utilization).utilization;
    const deadlineMs = stopwatchMs() + ANSWER_WITHIN_MS;
    while (tally.answered + tally.refused < tally.sent && stopwatchMs() < deadlineMs)
      await sleep(5);
    return { ...tally, callMs: percentilesOf(calls), busy };
  }

  /** Where a stream stands once it has carried every answered write. */
  async head(): Promise<StreamPosition> {
    const asked = this.#socket(0).call('blackboard/get', { project: this.#plan.project });
    const { cursor, version } = await inTime(asked);
    return { cursor: Number(cursor), version };
  }

  close(): void {
    for (const socket of this.#sockets) socket.close();
  }

  #announce(number: number, intent: string): Promise<unknown> {
    const input = { project: this.#plan.project, agent: `writer-${number}`, intent };
    return this.#socket(number).call('peers/announce', input);
  }

  #socket(number: number): FeedSocket {
    return this.#sockets[number] as FeedSocket;
  }
}

function inTime<Answer>(call: Promise<Answer>): Promise<Answer> {
  return new Promise((resolve, reject) => {
    const message = `the server gave no answer in ${ANSWER_WITHIN_MS / 1000} s`;
    const timer = setTimeout(
      () => reject(new BoardcastError('unavailable', message)),
      ANSWER_WITHIN_MS,
    );
    void call.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
