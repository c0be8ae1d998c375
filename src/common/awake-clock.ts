import { type Cancel, type Clock, every } from '../runtime/index.js';

const TICK_MS = 500;
/** A longer gap between two readings is a pause, and not just a late tick. */
const PAUSE_MS = 1_500;
/** The time of day has stepped when it parts from the monotonic clock by more than this. */
export const STEP_MS = 500;

/**
 * A clock whose `monotonic` and `after` count only the time in which this thread could run. Sleep
 * stops the system's monotonic clock on Linux, but not on macOS, and SIGSTOP stops it nowhere.
 *
 * It finds a pause by ticking, which it does only while a timer is set. A pause still counts as one
 * tick, so on a thread that stalls again and again every timer runs in the end.
 */
export class AwakeClock implements Clock {
  readonly #clock: Clock;
  readonly #onJump: ((lostMs: number) => void) | undefined;
  #last: { nowMs: number; monotonicMs: number };
  #pausedMs = 0;
  #timers = 0;
  #cancelTick: Cancel | undefined;

  /**
   * `onJump` is called after a pause, or a step of the time of day, before any timer runs. It is told
   * how much further the time of day has moved than this clock: after a step back, less than 0.
   */
  constructor(clock: Clock, onJump?: (lostMs: number) => void) {
    this.#clock = clock;
    this.#onJump = onJump;
    this.#last = { nowMs: clock.now(), monotonicMs: clock.monotonic() };
  }

  now(): number {
    return this.#clock.now();
  }

  monotonic(): number {
    const before = this.#last;
    this.#last = { nowMs: this.#clock.now(), monotonicMs: this.#clock.monotonic() };
    if (this.#cancelTick) {
      const gapMs = this.#last.monotonicMs - before.monotonicMs;
      const awakeMs = gapMs > PAUSE_MS ? TICK_MS : gapMs;
      const lostMs = this.#last.nowMs - before.nowMs - awakeMs;
      this.#pausedMs += gapMs - awakeMs;
      if (Math.abs(lostMs) > STEP_MS) this.#onJump?.(lostMs);
    }
    return this.#last.monotonicMs - this.#pausedMs;
  }

  after(delayMs: number, task: () => void): Cancel {
    const dueMs = this.monotonic() + delayMs;
    let isSet = true;
    const cancel = (): void => {
      if (!isSet) return;
      isSet = false;
      cancelTimer();
      if (--this.#timers === 0) this.#stopTicking();
    };
    const look = (): void => {
      const leftMs = dueMs - this.monotonic();
      // That reading may have called `onJump`, which may have cancelled this timer.
      if (!isSet) return;
      if (leftMs > 0) return void (cancelTimer = this.#clock.after(leftMs, look));
      cancel();
      task();
    };
    let cancelTimer = this.#clock.after(delayMs, look);
    if (++this.#timers === 1) this.#startTicking();
    return cancel;
  }

  yield(): Promise<void> {
    return this.#clock.yield();
  }

  #startTicking(): void {
    this.#cancelTick = every(this.#clock, TICK_MS, () => this.monotonic());
  }

  #stopTicking(): void {
    this.#cancelTick?.();
    this.#cancelTick = undefined;
  }
}
