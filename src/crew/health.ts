// Tells a failure of the client, or of the machine, from a ticket's own, and pauses the crew for it.
import { setTimeout as sleep } from 'node:timers/promises';
import { ignore } from '../common/log.js';
import { CANNOT_RUN } from '../land/workspace.js';

export interface Failure {
  reason: string;
  /** The agent's own failure; else the setup's, or git's. */
  run?: {
    exitCode: number;
    output: string;
    /** It changed nothing, at the ticket's first attempt. */
    isInstant: boolean;
  };
}

export interface HealthOptions {
  /** Starts the client with a prompt of no consequence, and gives why that failed. */
  trial: (() => Promise<string | undefined>) | undefined;
  /** The first back-off. Other waits are multiples of it. */
  backoffMs: number;
  onChange: () => void;
  onPause: (reason: string, forMs: number) => void;
}

/** What programs say without a login, or at a limit. A user's own command can't be tried. */
const OF_THE_CLIENT =
  /not logged in|log ?in (first|required)|(usage|rate|spending).limit|limit (reached|exceeded)|quota|credit balance|api.key|unauthori[sz]ed|authenticat/i;
const LAST_CHARACTERS = 400;
/** So many tickets in a row are not all at fault. A command that has worked is given more credit. */
const IN_A_ROW = { atFirst: 3, later: 6 };
const LONGEST_PAUSE_MS = 15 * 60_000;
/** An agent that is still at work after this long has got past its login. */
const PROVEN_MS = 60_000;

export class Health {
  pause: { reason: string; untilMs: number } | undefined;
  /** When the pauses began, with no success since. */
  ailingSinceMs: number | undefined;
  readonly #options: HealthOptions;
  readonly #inARow = new Set<string>();
  /** How many runs had succeeded when each of these was last not charged. */
  readonly #excused = new Map<string, number>();
  /** Aborts when a failure is found to be the client's. */
  #verdict = new AbortController();
  #successes = 0;
  #pauses = 0;
  #trial: Promise<string | undefined> | undefined;
  #probesUntilMs = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(options: HealthOptions) {
    this.#options = options;
  }

  /** After a pause one agent goes first. */
  places(usual: number): number {
    if (this.pause || this.#trial) return 0;
    return Date.now() < this.#probesUntilMs ? 1 : usual;
  }

  /** Every other time that is given another ticket, in case the first is at fault after all. */
  get wantsAnother(): boolean {
    return Date.now() < this.#probesUntilMs && this.#pauses % 2 === 0;
  }

  isSuspect(task: string): boolean {
    return this.#excused.has(task);
  }

  succeeded(): void {
    this.#successes += 1;
    this.#inARow.clear();
    [this.#pauses, this.#probesUntilMs, this.ailingSinceMs] = [0, 0, undefined];
  }

  /** Whether the task is not to blame. If so, the crew is paused. */
  async excuses(task: string, { reason, run }: Failure, signal: AbortSignal): Promise<boolean> {
    if (run && this.#options.trial) return !(await this.#isWorking());
    // Others have succeeded since it last failed like this.
    if ((this.#excused.get(task) ?? Infinity) < this.#successes) return false;
    if (run && !isOfTheClient(run)) {
      if (!run.isInstant) return false;
      const isRow = (): boolean =>
        this.#inARow.size >= IN_A_ROW[this.#successes > 0 ? 'later' : 'atFirst'];
      this.#inARow.add(task);
      // Meanwhile other tickets are tried.
      const known = AbortSignal.any([signal, this.#verdict.signal]);
      if (!isRow())
        await sleep(this.#options.backoffMs, undefined, { signal: known }).catch(ignore);
      if (!isRow() && !this.pause) return false;
    }
    this.#excused.set(task, this.#successes);
    this.#verdict.abort();
    this.#verdict = new AbortController();
    this.#pauseFor(reason);
    return true;
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  async #isWorking(): Promise<boolean> {
    const failure = await (this.#trial ??= this.#options.trial?.());
    this.#trial = undefined;
    if (failure) this.#pauseFor(failure);
    this.#options.onChange();
    return !failure;
  }

  #pauseFor(reason: string): void {
    if (this.pause) return;
    const forMs = Math.min(this.#options.backoffMs * 2 ** ++this.#pauses, LONGEST_PAUSE_MS);
    this.pause = { reason, untilMs: Date.now() + forMs };
    this.ailingSinceMs ??= Date.now();
    this.#options.onPause(reason, forMs);
    this.#after(forMs, () => {
      this.pause = undefined;
      this.#probesUntilMs = Date.now() + PROVEN_MS;
      this.#after(PROVEN_MS + 1, this.#options.onChange);
      void this.#isWorking();
    });
  }

  #after(delayMs: number, task: () => void): void {
    this.stop();
    this.#timer = setTimeout(task, delayMs).unref();
  }
}

function isOfTheClient({ exitCode, output }: NonNullable<Failure['run']>): boolean {
  if (exitCode === 0) return false;
  return CANNOT_RUN.includes(exitCode) || OF_THE_CLIENT.test(output.slice(-LAST_CHARACTERS));
}
