import { MultiMap } from '../../common/collections.js';
import type { Caller } from '../../contracts/operations.js';
import { BoardcastError } from '../../protocol/errors.js';
import { TIMES } from '../../protocol/limits.js';
import { oldestFirst } from '../../protocol/names.js';
import type { Checked, Output } from '../../protocol/operations/index.js';
import type { Clock } from '../../runtime/index.js';
import type { Decide, NewEvent } from '../../journal/decision.js';
import { removesProject } from '../../journal/entry.js';
import type { Project } from '../../journal/project.js';
import { type Job, jobFor, type Writer } from '../../journal/writer.js';
import { acquire, type Acquired, claimRequest } from './acquire.js';
import type { Waiter } from './folds.js';
import { leaveQueue } from './lapse.js';
import { conflict, GIVING_WAY, isFree, obstacleTo } from './queue.js';

interface Call {
  project: string;
  requestId: string | undefined;
  /** The place in the queue that it waits as. */
  waiterId?: string | undefined;
  ending?: 'timeout' | 'abandoned' | 'stopping';
  /** While it sleeps: the row in its way, the job by which it asks again, and what wakes it. */
  asleep?:
    | { obstacleId: string; job: Job<Acquired>; wake: (asked?: Promise<Acquired>) => void }
    | undefined;
}

/**
 * The calls that wait for a claim. The queue itself is journal state, and nothing grants from it:
 * a call that is still here asks again when its turn has come. So nobody absent is ever granted.
 *
 * Each call watches one row that is in its way, and looks again only when that one has gone. In a
 * plain queue that is the waiter just ahead, so a hand-off wakes one call, and moves one more.
 */
export class WaitingRoom {
  readonly #clock: Clock;
  readonly #writer: Writer;
  readonly #projectNamed: (name: string) => Project;
  readonly #byProject = new MultiMap<string, Call>();
  readonly #byWaitId = new MultiMap<string, Call>();
  readonly #byWaiter = new MultiMap<string, Call>();
  readonly #byObstacle = new MultiMap<string, Call>();

  constructor(clock: Clock, writer: Writer, projectNamed: (name: string) => Project) {
    this.#clock = clock;
    this.#writer = writer;
    this.#projectNamed = projectNamed;
  }

  async acquire(
    input: Checked<'claims/acquire'>,
    { waitId }: Caller,
  ): Promise<Output<'claims/acquire'>> {
    const { project, requestId, waitSeconds } = input;
    const call: Call = { project, requestId };
    const job = jobFor('claims/acquire', input, this.#decider(input, call));
    const cancelTimer =
      waitSeconds > 0 && this.#clock.after(waitSeconds * 1000, () => this.#end(call, 'timeout'));
    this.#byProject.add(project, call);
    if (waitId !== undefined) this.#byWaitId.add(keyOf(project, waitId), call);
    try {
      let acquired = await this.#writer.submit({ ...job, isDeferrable: this.#willQueue(input) });
      while ('waiter' in acquired) acquired = await this.#askInTurn(call, job, acquired.waiter);
      return acquired;
    } finally {
      if (cancelTimer) cancelTimer();
      this.#byProject.delete(project, call);
      if (waitId !== undefined) this.#byWaitId.delete(keyOf(project, waitId), call);
      const { waiterId } = call;
      this.#waitAs(call, undefined);
      if (call.ending === 'abandoned' && waiterId) await this.#givePlaceUp(project, waiterId);
    }
  }

  /**
   * These events are decided, and about to be committed. The calls that they free ask at once, so
   * that a release and the next grant share a commit. The others stay put, as the commit may fail.
   */
  foresee(project: Project, events: readonly NewEvent[]): void {
    for (const call of this.#concernedBy(project, events)) {
      if (!obstacleOf(project, call)) this.#askAgain(call);
    }
  }

  /** These events are committed, by this server or another. */
  stir(project: Project, events: readonly NewEvent[]): void {
    const calls = events.some(removesProject)
      ? [...this.#byProject.get(project.name)]
      : this.#concernedBy(project, events);
    for (const call of calls) {
      const obstacle = obstacleOf(project, call);
      if (!obstacle) this.#askAgain(call);
      else if (call.asleep) this.#setAsleep(call, { ...call.asleep, obstacleId: obstacle.id });
    }
  }

  abandon(project: string, waitId: string): void {
    for (const call of this.#byWaitId.get(keyOf(project, waitId))) this.#end(call, 'abandoned');
  }

  /** Places are kept, so a call that is repeated after the restart continues its wait. */
  stop(): void {
    for (const project of this.#byProject.keys()) {
      for (const call of this.#byProject.get(project)) this.#end(call, 'stopping');
    }
  }

  /** Under contention, a commit of its own for each who joins would halve the rate of hand-offs. */
  #willQueue({
    project: name,
    agent,
    locks,
    mode,
    waitSeconds,
  }: Checked<'claims/acquire'>): boolean {
    if (waitSeconds === 0 || this.#writer.longWriteOf(name)) return false;
    const project = this.#projectNamed(name);
    return (
      project.waiters.size > 0 && !isFree(project, { agent, locks, mode, paths: [], files: [] })
    );
  }

  #decider(input: Checked<'claims/acquire'>, call: Call): Decide<Acquired> {
    const request = claimRequest(input);
    const waitMs = Math.ceil(input.waitSeconds * 1000);
    const endMs = this.#clock.monotonic() + waitMs;
    // Two calls share a place only if one is a retry of the other.
    const isStranger = (other: Call): boolean =>
      other !== call && (call.requestId === undefined || other.requestId !== call.requestId);
    const mayContinue = ({ id }: Waiter): boolean =>
      id === call.waiterId || ![...this.#byWaiter.get(keyOf(call.project, id))].some(isStranger);
    return (project, context) => {
      if (call.ending === 'abandoned') throw interruption(call);
      const leftMs = Math.max(0, Math.round(endMs - this.#clock.monotonic()));
      const keepForMs = waitMs > 0 ? leftMs + TIMES.keepPlaceMs : undefined;
      const decision = acquire(project, request, { keepForMs, mayContinue }, context);
      this.#waitAs(call, 'waiter' in decision.answer ? decision.answer.waiter.id : undefined);
      return decision;
    };
  }

  async #askInTurn(call: Call, first: Job<Acquired>, waiter: Waiter): Promise<Acquired> {
    const job = unlessRemoved(first);
    const obstacle = !call.ending && obstacleOf(this.#projectNamed(call.project), call);
    if (obstacle) {
      const acquired = await new Promise<Acquired | undefined>((wake) =>
        this.#setAsleep(call, { obstacleId: obstacle.id, job, wake }),
      );
      if (acquired) return acquired;
    }
    if (call.ending === 'timeout') await this.#writer.catchUp();
    if (call.ending === 'abandoned' || call.ending === 'stopping') throw interruption(call);
    const project = this.#projectNamed(call.project);
    if (call.ending === 'timeout' && !isFree(project, waiter)) throw conflict(project, waiter);
    return this.#writer.submit(job);
  }

  /** The sleepers whose obstacle, or whose own place, these events may have taken away. */
  #concernedBy({ name }: Project, events: readonly NewEvent[]): Call[] {
    const calls = new Set<Call>();
    for (const { kind, subject = '' } of events) {
      if (!GIVING_WAY.has(kind)) continue;
      const key = keyOf(name, subject);
      for (const call of this.#byObstacle.get(key)) calls.add(call);
      for (const call of this.#byWaiter.get(key)) if (call.asleep) calls.add(call);
    }
    return [...calls].sort((left, right) => oldestFirst(left.waiterId ?? '', right.waiterId ?? ''));
  }

  #askAgain(call: Call): void {
    call.asleep?.wake(this.#writer.submit(call.asleep.job));
    this.#setAsleep(call, undefined);
  }

  #end(call: Call, ending: Call['ending']): void {
    call.ending = ending;
    call.asleep?.wake();
    this.#setAsleep(call, undefined);
  }

  #setAsleep(call: Call, asleep: Call['asleep']): void {
    if (call.asleep) this.#byObstacle.delete(keyOf(call.project, call.asleep.obstacleId), call);
    if (asleep) this.#byObstacle.add(keyOf(call.project, asleep.obstacleId), call);
    call.asleep = asleep;
  }

  #waitAs(call: Call, waiterId: string | undefined): void {
    if (call.waiterId) this.#byWaiter.delete(keyOf(call.project, call.waiterId), call);
    if (waiterId) this.#byWaiter.add(keyOf(call.project, waiterId), call);
    call.waiterId = waiterId;
  }

  async #givePlaceUp(project: string, waiterId: string): Promise<void> {
    if (this.#byWaiter.get(keyOf(project, waiterId)).size > 0) return;
    await this.#writer.submit({ project, decide: leaveQueue(waiterId), isOwn: true });
  }
}

/** Nothing is in the way of a call whose place has gone: it has to ask again. */
function obstacleOf(project: Project, { waiterId = '' }: Call): { id: string } | undefined {
  const waiter = project.waiters.get(waiterId);
  return waiter && obstacleTo(project, waiter);
}

/** A first request makes its project, but one that has waited must not bring it back. */
function unlessRemoved(job: Job<Acquired>): Job<Acquired> {
  const decide: Decide<Acquired> = (project, context) => {
    if (project.exists) return job.decide(project, context);
    throw new BoardcastError('not_found', `project ${project.name} was removed`);
  };
  return { ...job, decide };
}

function keyOf(project: string, id: string): string {
  return `${project}\n${id}`;
}

function interruption({ ending }: Call): BoardcastError {
  const why = ending === 'stopping' ? 'the server is stopping' : 'its caller has gone';
  return new BoardcastError('unavailable', `the wait ended because ${why}`);
}
