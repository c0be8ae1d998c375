// What a ticket's job and a review's have in common, and what each has of its crew.
import type { Blackboard, BoardcastClient, Ticket } from '../client/index.js';
import type { Worktree } from '../git/worktree.js';
import { answersFor } from '../hook/sessions.js';
import type { Main } from '../land/main.js';
import type { Question } from '../protocol/rows.js';
import type { Health } from './health.js';
import type { Runner } from './runner.js';

/** Only `preparing` and `working` take one of the crew's places. `ready` waits for one. */
export type Phase = 'preparing' | 'working' | 'finishing' | 'landing' | 'resting' | 'ready';

export interface Surroundings {
  readonly clone: Worktree;
  readonly main: Main;
  readonly runner: Runner;
  readonly health: Health;
  readonly attempts: number;
  readonly backoffMs: number;
  /** It has a client, which may be unable to run git. */
  readonly hasClient: boolean;
  /** Ends the agents. */
  readonly halted: AbortSignal;
  /** Ends the waits for landings too. */
  readonly stopped: AbortSignal;
  /** As they were last pushed, so perhaps a moment old. */
  readonly board: Blackboard | undefined;
  readonly tickets: ReadonlyMap<string, Ticket>;
  clientOf(agent: string): BoardcastClient;
  /** Resolves when the board, or anything in the crew, next changes. */
  changed(): Promise<void>;
  wake(): void;
  /** Whether this job's agent is one more than may wait for an answer while they run. */
  isCrowdedOut(job: Job): boolean;
  /** A run that failed for the client's sake doesn't count against the bound. */
  refund(): void;
  say(line: string): void;
}

export abstract class Job {
  readonly agent: string;
  /** What people call it. */
  readonly label: string;
  readonly title: string;
  readonly ticket: string | undefined;
  sinceMs = Date.now();
  /** The last that its agent said. */
  doing = '';
  protected readonly crew: Surroundings;
  protected readonly client: BoardcastClient;
  #phase: Phase = 'preparing';

  constructor(
    crew: Surroundings,
    agent: string,
    { label, title, ticket }: Pick<Job, 'label' | 'title' | 'ticket'>,
  ) {
    [this.crew, this.agent, this.client] = [crew, agent, crew.clientOf(agent)];
    [this.label, this.title, this.ticket] = [label, title, ticket];
  }

  get phase(): Phase {
    return this.#phase;
  }

  set phase(phase: Phase) {
    [this.#phase, this.sinceMs, this.doing] = [phase, Date.now(), ''];
    this.crew.wake();
  }

  get isAsking(): boolean {
    return this.#phase === 'working' && this.questionOn(this.crew.board) !== undefined;
  }

  get hasPlace(): boolean {
    return this.#phase === 'preparing' || (this.#phase === 'working' && !this.isAsking);
  }

  /** It has a place when it begins, and has given everything back when it resolves. */
  abstract run(): Promise<void>;

  protected questionOn(board: Blackboard | undefined): Question | undefined {
    return board?.questions.find(({ agent }) => answersFor(this.agent, agent));
  }

  /** Runs an agent, with a signal that aborts as soon as it is no longer wanted. */
  protected async whileWanted<Result>(
    isUnwanted: () => Promise<boolean> | boolean,
    run: (signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    const unwanted = new AbortController();
    const watching = async (): Promise<void> => {
      while (!unwanted.signal.aborted) {
        const changed = this.crew.changed();
        if (await isUnwanted()) unwanted.abort();
        else await changed;
      }
    };
    watching().catch((error: unknown) => unwanted.abort(error));
    try {
      return await run(AbortSignal.any([this.crew.halted, unwanted.signal]));
    } finally {
      unwanted.abort();
    }
  }

  protected say(line: string): void {
    this.crew.say(`${this.label}: ${line}`);
  }
}
