import { MultiMap } from '../../common/collections.js';
import type { Caller } from '../../contracts/operations.js';
import { BoardcastError } from '../../protocol/errors.js';
import { TIMES } from '../../protocol/limits.js';
import type { Checked, Output } from '../../protocol/operations/index.js';
import type { Clock } from '../../runtime/index.js';
import type { Decide } from '../decision.js';
import type { Project } from '../project.js';
import { jobFor, type Writer } from '../writer.js';
import { acquire, type Acquired, claimRequest } from './acquire.js';
import type { Waiter } from './folds.js';
import { leaveQueue } from './lapse.js';
import { conflict, isFree } from './queue.js';

interface Call {
  requestId: string | undefined;
  waitId: string | undefined;
  /** The place in the queue that it waits as. */
  waiterId?: string;
  ending?: 'timeout' | 'abandoned' | 'stopping';
  wake?: () => void;
}

/**
 * The calls that wait for a claim. The queue itself is journal state, and nothing grants from it:
 * a call that is still here asks again when its turn has come. So nobody absent is ever granted.
 */
export class WaitingRoom {
  readonly #clock: Clock;
  readonly #writer: Writer;
  readonly #projectNamed: (name: string) => Project;
  readonly #calls = new MultiMap<string, Call>();

  constructor(clock: Clock, writer: Writer, projectNamed: (name: string) => Project) {
    this.#clock = clock;
    this.#writer = writer;
    this.#projectNamed = projectNamed;
  }

  async acquire(
    input: Checked<'claims/acquire'>,
    { waitId }: Caller,
  ): Promise<Output<'claims/acquire'>> {
    const call: Call = { requestId: input.requestId, waitId };
    const job = jobFor('claims/acquire', input, this.#decider(input, call));
    const waitMs = input.waitSeconds * 1000;
    const cancelTimer = waitMs > 0 && this.#clock.after(waitMs, () => end(call, 'timeout'));
    this.#calls.add(input.project, call);
    try {
      for (;;) {
        const acquired = await this.#writer.submit(job);
        if ('claim' in acquired) return acquired;
        await this.#turn(input.project, call, acquired.waiter);
      }
    } finally {
      if (cancelTimer) cancelTimer();
      this.#calls.delete(input.project, call);
      if (call.ending === 'abandoned') await this.#givePlaceUp(input.project, call);
    }
  }

  /** Claims or waiters have changed: wakes the calls that nothing stands in the way of. */
  stir(project: Project): void {
    for (const call of this.#calls.get(project.name)) {
      if (call.wake && hasTurn(project, call)) call.wake();
    }
  }

  abandon(project: string, waitId: string): void {
    for (const call of this.#calls.get(project)) if (call.waitId === waitId) end(call, 'abandoned');
  }

  /** Places are kept, so a call that is repeated after the restart continues its wait. */
  stop(): void {
    for (const project of this.#calls.keys()) {
      for (const call of this.#calls.get(project)) end(call, 'stopping');
    }
  }

  #decider(input: Checked<'claims/acquire'>, call: Call): Decide<Acquired> {
    const request = claimRequest(input);
    const waitMs = Math.ceil(input.waitSeconds * 1000);
    const endMs = this.#clock.monotonic() + waitMs;
    // Two calls share a place only if one is a retry of the other.
    const isStranger = (other: Call): boolean =>
      other !== call && (call.requestId === undefined || other.requestId !== call.requestId);
    const mayContinue = ({ id }: Waiter): boolean =>
      id === call.waiterId || !this.#waitingAs(input.project, id).some(isStranger);
    return (project, context) => {
      if (call.ending === 'abandoned') throw interruption(call);
      const leftMs = Math.max(0, Math.round(endMs - this.#clock.monotonic()));
      const keepForMs = waitMs > 0 ? leftMs + TIMES.keepPlaceMs : undefined;
      const decision = acquire(project, request, { keepForMs, mayContinue }, context);
      call.waiterId = 'waiter' in decision.answer ? decision.answer.waiter.id : undefined;
      return decision;
    };
  }

  async #turn(name: string, call: Call, waiter: Waiter): Promise<void> {
    const project = this.#projectNamed(name);
    if (!call.ending && !hasTurn(project, call)) {
      await new Promise<void>((resolve) => (call.wake = resolve));
      call.wake = undefined;
    }
    if (call.ending === 'timeout') await this.#writer.catchUp();
    if (call.ending === 'abandoned' || call.ending === 'stopping') throw interruption(call);
    if (!project.exists) throw new BoardcastError('not_found', `project ${name} was removed`);
    if (call.ending === 'timeout' && !isFree(project, waiter)) throw conflict(project, waiter);
  }

  async #givePlaceUp(project: string, { waiterId }: Call): Promise<void> {
    if (waiterId === undefined || this.#waitingAs(project, waiterId).length > 0) return;
    await this.#writer.submit({ project, decide: leaveQueue(waiterId), isOwn: true });
  }

  #waitingAs(project: string, waiterId: string): Call[] {
    return [...this.#calls.get(project)].filter((call) => call.waiterId === waiterId);
  }
}

function hasTurn(project: Project, { waiterId = '' }: Call): boolean {
  const waiter = project.waiters.get(waiterId);
  return !waiter || isFree(project, waiter);
}

function end(call: Call, ending: Call['ending']): void {
  call.ending = ending;
  call.wake?.();
}

function interruption({ ending }: Call): BoardcastError {
  const why = ending === 'stopping' ? 'the server is stopping' : 'its caller has gone';
  return new BoardcastError('unavailable', `the wait ended because ${why}`);
}
