// The host of a keyed child. Each actor is made at its first message, stopped when it is idle, and
// restarted alone. Its mailbox outlives it, so a message that comes meanwhile only waits.
import { type Cancel, finishesWithin, sleep } from './clock.js';
import { Host } from './host.js';
import { Instance, type Mailbox } from './instance.js';
import { describe } from './parcel.js';
import { Type } from './pipe.js';
import { Figure, lostTell } from './place.js';
import { Request } from './responder.js';
import { Deaths, type Failure, RESTART, STOP_MS } from './restarts.js';

const IDLE_MS = 120_000;
/** A timer for each actor would cost more than the actor. One sweep comes so often in `idleMs`. */
const SWEEPS = 4;

export class KeyedHost extends Host {
  readonly #deaths = new Map<string, Deaths>();
  #stopSweeping: Cancel | undefined;
  /** Messages that a simulation holds back. */
  #staggered = 0;

  override async start(): Promise<void> {}

  override async crash(key: string): Promise<boolean> {
    const instance = this.instances.get(key);
    if (instance) await this.#restart(instance, RESTART.backoffMs);
    return instance !== undefined;
  }

  override deliver(request: Request): void {
    const { stagger } = this.platform;
    if (!stagger) return this.#instanceOf(request).deliver(request);
    this.#staggered += 1;
    stagger(`${this.place.actor} ${request.key}`, () => {
      this.#staggered -= 1;
      this.runQueue.now();
      if (!this.isClosed && request.state === 'waiting') this.#instanceOf(request).deliver(request);
    });
  }

  override onFault(instance: Instance, error: unknown, type: Failure = 'died'): void {
    const { key } = instance;
    const event = { actor: this.place.actor, key, cause: describe(error) };
    this.report({ type, ...event });
    // What is left of an earlier life's code must not end the present one.
    if (instance.isEnded) return;
    const deaths = this.#deaths.get(key) ?? new Deaths(this.child.restart);
    this.#deaths.set(key, deaths);
    const backoffMs = deaths.add(type, this.clock.monotonic());
    if (backoffMs !== undefined) return void this.#restart(instance, backoffMs);
    this.report({ type: 'gave_up', ...event });
    void this.#end(instance);
    this.#forget(key);
    for (const next of instance.mailbox ?? []) {
      if (typeof next === 'function') next(instance);
      else {
        if (next.method.kind === 'tell') this.report(lostTell(this.place, next.method, key));
        next.end(Type.failure, next.error('not_running', { cause: error }));
      }
    }
  }

  protected override async stopActors(): Promise<void> {
    while (this.#staggered > 0) await sleep(this.clock, 1);
    await super.stopActors();
  }

  protected override close(): void {
    super.close();
    this.#stopSweeping?.();
  }

  #instanceOf({ key }: Request): Instance {
    let instance = this.instances.get(key);
    // A failure is heard only after an await, when the first message is in the mailbox.
    if (!instance) void this.#start((instance = this.#add(key)), 'died');
    return instance;
  }

  #add(key: string, mailbox?: Mailbox): Instance {
    const instance = new Instance(this, key, mailbox);
    this.instances.set(key, instance);
    this.#sweepLater();
    return instance;
  }

  async #start(instance: Instance, failure: Failure): Promise<void> {
    try {
      if (!instance.isEnded) await instance.start();
      this.runQueue.run();
    } catch (error) {
      if (instance.isEnded) return;
      // The callers learn why at once. The tells wait for the next try.
      for (const next of instance.mailbox ?? [])
        if (next instanceof Request && next.method.kind !== 'tell') next.end(Type.failure, error);
      this.onFault(instance, error, failure);
    }
  }

  async #restart(instance: Instance, backoffMs: number): Promise<void> {
    const successor = this.#add(instance.key, instance.mailbox);
    await Promise.all([this.#end(instance), sleep(this.clock, backoffMs)]);
    await this.#start(successor, 'restart_failed');
    if (successor.isEnded) return;
    this.place.figures[Figure.restarts] += 1;
    this.report({ type: 'restarted', actor: this.place.actor, key: instance.key });
  }

  async #end(instance: Instance): Promise<void> {
    await instance.end().catch((error: unknown) => instance.fault(error));
    instance.silence();
  }

  #sweepLater(): void {
    const { idleMs = IDLE_MS } = this.child;
    if (idleMs === Infinity) return;
    this.#stopSweeping ??= this.actorClock.after(idleMs / SWEEPS, () => this.#sweep());
  }

  /** It takes turns with the messages. */
  #sweep(): void {
    const rest = this.instances.values();
    const step = (): boolean => {
      const { done, value: instance } = rest.next();
      if (done) {
        this.#stopSweeping = undefined;
        if (this.instances.size > 0) this.#sweepLater();
      } else if (instance.isIdle && ++instance.idleSweeps > SWEEPS) void this.#retire(instance);
      this.runQueue.now();
      return !done;
    };
    this.runQueue.due.add({ step });
    this.runQueue.run();
  }

  async #retire(instance: Instance): Promise<void> {
    const { key } = instance;
    const stopping = this.stopActor(instance);
    if (stopping && !(await finishesWithin(this.clock, this.child.stopMs ?? STOP_MS, stopping)))
      this.report({ type: 'stop_timed_out', actor: this.place.actor, key });
    if (instance.isEnded) return;
    void this.#end(instance);
    if (instance.mailbox?.size) await this.#start(this.#add(key, instance.mailbox), 'died');
    else this.#forget(key);
  }

  #forget(key: string): void {
    this.instances.delete(key);
    this.#deaths.delete(key);
  }
}
