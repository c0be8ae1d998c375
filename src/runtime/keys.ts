// The actors of a keyed child on one host. Each is made at its first message, stopped when it is
// idle, and restarted alone. Its mailbox outlives it, so a message that comes meanwhile only waits.
import { ActorError, type Report } from './actor.js';
import { type Cancel, finishesWithin, sleep } from './clock.js';
import { describe, type Home, Instance } from './instance.js';
import { lostTell } from './link.js';
import { Deaths, STOP_MS } from './restarts.js';
import { add, Figure } from './stats.js';

const IDLE_MS = 120_000;
/** A timer for each actor would cost more than the actor. One sweep comes so often in `idleMs`. */
const SWEEPS = 4;

export class Keys {
  readonly #home: Home;
  readonly #instances: Map<string, Instance>;
  readonly #report: Report;
  readonly #deaths = new Map<string, Deaths>();
  #stopSweeping: Cancel | undefined;

  constructor(home: Home, instances: Map<string, Instance>, report: Report) {
    this.#home = home;
    this.#instances = instances;
    this.#report = report;
  }

  make(key: string): Instance {
    const instance = new Instance(this.#home, key);
    this.#instances.set(key, instance);
    this.#sweepLater();
    // A failure is heard only after an await, when the first message is in the mailbox.
    void this.#start(instance, 'died');
    return instance;
  }

  died(instance: Instance, error: unknown, type: 'died' | 'restart_failed' = 'died'): void {
    const { child, place, clock } = this.#home;
    const { key } = instance;
    // What is left of an earlier life's code must not end the present one.
    if (instance.isEnded) return this.#reportFault(instance, error);
    const event = { actor: place.actor, key, cause: describe(error) };
    this.#report({ type, ...event });
    const deaths = this.#deaths.get(key) ?? new Deaths(child.restart);
    this.#deaths.set(key, deaths);
    const backoffMs = deaths.add(type, clock.monotonic());
    if (backoffMs !== undefined) return void this.restart(instance, backoffMs);
    this.#report({ type: 'gave_up', ...event });
    void this.#end(instance);
    this.#forget(key);
    for (const next of instance.mailbox?.items() ?? []) {
      if (typeof next === 'function') next(instance);
      else {
        if (next.kind === 'tell') this.#report(lostTell(place, next.method, key));
        next.fail(new ActorError('not_running', place.actor, { cause: error }));
      }
    }
  }

  async restart(instance: Instance, backoffMs: number): Promise<void> {
    const { place, clock } = this.#home;
    const successor = this.#succeed(instance);
    await Promise.all([this.#end(instance), sleep(clock, backoffMs)]);
    if (!(await this.#start(successor, 'restart_failed'))) return;
    add(place, Figure.restarts, 1);
    this.#report({ type: 'restarted', actor: place.actor, key: instance.key });
  }

  /** One whose `stop` throws is reported, and keeps no other from stopping. */
  stop(instance: Instance): Promise<void> | undefined {
    return instance.stop()?.catch((error: unknown) => this.#reportFault(instance, error));
  }

  end(): void {
    this.#stopSweeping?.();
  }

  async #start(instance: Instance, failure: 'died' | 'restart_failed'): Promise<boolean> {
    try {
      if (!instance.isEnded) await instance.start();
      this.#home.runQueue.run();
    } catch (error) {
      if (instance.isEnded) return false;
      // The callers learn why at once. The tells wait for the next try.
      for (const next of instance.mailbox?.items() ?? [])
        if (typeof next !== 'function' && next.kind !== 'tell') next.fail(error);
      this.died(instance, error, failure);
    }
    return !instance.isEnded;
  }

  #succeed({ key, mailbox }: Instance): Instance {
    const successor = new Instance(this.#home, key, mailbox);
    this.#instances.set(key, successor);
    return successor;
  }

  async #end(instance: Instance): Promise<void> {
    await instance.end().catch((error: unknown) => this.#reportFault(instance, error));
    instance.silence();
  }

  #sweepLater(): void {
    const { child, actorClock } = this.#home;
    const { idleMs = IDLE_MS } = child;
    if (this.#stopSweeping || idleMs === Infinity) return;
    this.#stopSweeping = actorClock.after(idleMs / SWEEPS, () => this.#sweep());
  }

  /** It takes turns with the messages. */
  #sweep(): void {
    const { runQueue } = this.#home;
    const rest = this.#instances.values();
    const step = (): boolean => {
      const { done, value: instance } = rest.next();
      if (done) {
        this.#stopSweeping = undefined;
        if (this.#instances.size > 0) this.#sweepLater();
      } else if (instance.isIdle && ++instance.idleSweeps > SWEEPS) void this.#retire(instance);
      runQueue.now();
      return !done;
    };
    runQueue.add({ step });
    runQueue.run();
  }

  async #retire(instance: Instance): Promise<void> {
    const { child, place, clock } = this.#home;
    const stopping = this.stop(instance);
    if (stopping && !(await finishesWithin(clock, child.stopMs ?? STOP_MS, stopping)))
      this.#report({ type: 'stop_timed_out', actor: place.actor, key: instance.key });
    if (instance.isEnded) return;
    void this.#end(instance);
    if (instance.mailbox) await this.#start(this.#succeed(instance), 'died');
    else this.#forget(instance.key);
  }

  #forget(key: string): void {
    this.#instances.delete(key);
    this.#deaths.delete(key);
  }

  #reportFault({ key }: Instance, error: unknown): void {
    this.#report({ type: 'died', actor: this.#home.place.actor, key, cause: describe(error) });
  }
}
