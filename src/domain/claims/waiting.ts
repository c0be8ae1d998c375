import { MultiMap } from '../../common/collections.js';
import { ignore } from '../../common/log.js';
import { abandoned, type Wait } from '../../common/waits.js';
import type { Caller } from '../../contracts/operations.js';
import { type Decide, type NewEvent, rowEvent } from '../../journal/decision.js';
import type { Project } from '../../journal/project.js';
import type { Engine, Job } from '../../journal/rules.js';
import { BoardcastError } from '../../protocol/errors.js';
import { TIMES } from '../../protocol/limits.js';
import type { Checked, Output } from '../../protocol/operations/index.js';
import { acquire, type Acquired, claimRequest } from './acquire.js';
import { conflict, GIVING_WAY, isFree, obstacleTo } from './queue.js';
import type { Waiter } from './tables.js';

type Input = Checked<'claims/acquire'>;

interface Call {
  input: Input;
  wait: Wait | undefined;
  /** The place in the queue that it waits as. */
  waiterId: string | undefined;
}

/** The topic that is woken when a claim or a waiter may be out of somebody's way. */
export function givingWay({ kind, subject = '' }: NewEvent): string | undefined {
  return GIVING_WAY.has(kind) ? gone(subject) : undefined;
}

/**
 * The calls that wait for a claim. The queue itself is journal state, and nothing grants from it:
 * a call that is still here asks again when its turn has come. So nobody absent is ever granted.
 *
 * Each call waits for one row that is in its way, and looks again only when that one has gone. In a
 * plain queue that is the waiter just ahead, so a hand-off wakes one call, and moves one more.
 */
export class Waiting {
  readonly #engine: Engine;
  readonly #callsByPlace = new MultiMap<string, Call>();
  /** The places that are kept with no call, and whose agents will be told of their turn. */
  readonly #kept = new Set<string>();

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  acquire(input: Input, caller: Caller): Promise<Output<'claims/acquire'>> {
    if (input.waitSeconds > 0) {
      return this.#engine.waits.during(input, caller, (wait) => this.#queue(input, wait));
    }
    const job = this.#jobFor({ input, wait: undefined, waiterId: undefined });
    return this.#engine.write(job) as Promise<Output<'claims/acquire'>>;
  }

  /** Tells the agent when the turn of its place has come, unless a call is waiting as it by then. */
  tellOfTurn(project: string, id: string): void {
    const key = keyOf(project, id);
    if (this.#kept.has(key)) return;
    this.#kept.add(key);
    const decide: Decide<void> = (state) => {
      const waiter = this.#callsByPlace.get(key).size === 0 ? state.waiters.get(id) : undefined;
      const until = waiter && !waiter.toldOfTurn ? inTheWayOf(state, waiter) : undefined;
      if (until) return { answer: undefined, until };
      this.#kept.delete(key);
      if (!waiter || waiter.toldOfTurn) return { answer: undefined };
      const told = { ...waiter, toldOfTurn: true };
      return { answer: undefined, events: [rowEvent('wait.turn', told.agent, told, [told.agent])] };
    };
    const { waits } = this.#engine;
    waits
      .during({ project, waitSeconds: Infinity }, {}, (wait) =>
        this.#engine.write({ project, decide, wait, isOwn: true }),
      )
      // The agent still finds out by asking again.
      .catch(() => this.#kept.delete(key));
  }

  /** Unless its caller has gone, a call that ends without the claim keeps its place for a repeat. */
  async #queue(input: Input, wait: Wait): Promise<Output<'claims/acquire'>> {
    const { project } = input;
    const call: Call = { input, wait, waiterId: undefined };
    const job = { ...this.#jobFor(call), isDeferrable: this.#willQueue(input) };
    try {
      for (;;) {
        const acquired = await this.#engine.write(job);
        if ('claim' in acquired) return acquired;
        if (wait.ending !== 'timeout') throw interruption(wait);
        await this.#engine.read(project, (state) => {
          if (!isFree(state, acquired.waiter)) throw conflict(state, acquired.waiter);
        });
      }
    } catch (error) {
      const { waiterId: id } = call;
      this.#waitAs(call, undefined);
      if (id !== undefined && wait.ending !== 'abandoned') this.tellOfTurn(project, id);
      else if (id !== undefined) await this.#givePlaceUp(project, id).catch(ignore);
      throw error;
    } finally {
      this.#waitAs(call, undefined);
    }
  }

  /** Under contention, a commit of its own for each who joins would halve the rate of hand-offs. */
  #willQueue({ project: name, agent, locks, mode }: Input): boolean {
    const project = this.#engine.projects.get(name);
    if (!project || project.waiters.size === 0) return false;
    return !isFree(project, { agent, locks, mode, paths: [], files: [] });
  }

  #jobFor(call: Call): Job<Acquired> {
    const { input, wait } = call;
    const { clock } = this.#engine.context;
    const request = claimRequest(input);
    const endMs = wait && clock.monotonic() + Math.ceil(input.waitSeconds * 1000);
    // Two calls share a place only if one is a retry of the other.
    const isStranger = (other: Call): boolean =>
      other !== call &&
      (input.requestId === undefined || other.input.requestId !== input.requestId);
    const mayContinue = ({ id }: Waiter): boolean =>
      id === call.waiterId ||
      ![...this.#callsByPlace.get(keyOf(input.project, id))].some(isStranger);

    const decide: Decide<Acquired> = (project, context) => {
      if (wait && call.waiterId !== undefined) {
        if (wait.ending === 'stopping') throw interruption(wait);
        // A first request makes its project, but one that has waited must not bring it back.
        if (!project.exists)
          throw new BoardcastError('not_found', `project ${project.name} was removed`);
        const waiter = project.waiters.get(call.waiterId);
        const until = waiter && inTheWayOf(project, waiter);
        if (until) return { answer: { waiter }, until, provisional: true };
      }
      const keepForMs =
        endMs === undefined
          ? undefined
          : Math.max(0, Math.round(endMs - clock.monotonic())) + TIMES.keepPlaceMs;
      const decision = acquire(project, request, { keepForMs, mayContinue }, context);
      if ('claim' in decision.answer) return decision;
      const { waiter } = decision.answer;
      this.#waitAs(call, waiter.id);
      return { ...decision, until: inTheWayOf(project, waiter) ?? [gone(waiter.id)] };
    };
    return { project: input.project, decide, request: { name: 'claims/acquire', input }, wait };
  }

  #waitAs(call: Call, waiterId: string | undefined): void {
    const { project } = call.input;
    if (call.waiterId) this.#callsByPlace.delete(keyOf(project, call.waiterId), call);
    if (waiterId) this.#callsByPlace.add(keyOf(project, waiterId), call);
    call.waiterId = waiterId;
  }

  async #givePlaceUp(project: string, id: string): Promise<void> {
    if (this.#callsByPlace.get(keyOf(project, id)).size > 0) return;
    const decide: Decide<void> = ({ waiters }) => {
      const waiter = waiters.get(id);
      return { answer: undefined, events: waiter && [rowEvent('wait.left', waiter.agent, waiter)] };
    };
    await this.#engine.write({ project, decide, isOwn: true });
  }
}

/** What a waiter that is not free waits for: that its obstacle goes, or its own place. */
function inTheWayOf(project: Project, waiter: Waiter): string[] | undefined {
  const obstacle = obstacleTo(project, waiter);
  return obstacle && [gone(obstacle.id), gone(waiter.id)];
}

function gone(id: string): string {
  return `gone ${id}`;
}

function keyOf(project: string, id: string): string {
  return `${project}\n${id}`;
}

function interruption({ ending }: Wait): BoardcastError {
  if (ending === 'abandoned') return abandoned();
  return new BoardcastError('unavailable', 'the wait ended because the server is stopping');
}
