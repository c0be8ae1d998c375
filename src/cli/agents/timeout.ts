import { TIMES } from '../../protocol/limits.js';

/** As `AbortSignal.timeout`, which would abort at once when given 25 days or more. */
export function abortAfter(delayMs: number): AbortSignal {
  const controller = new AbortController();
  const wait = (leftMs: number): void => {
    const stepMs = Math.min(leftMs, TIMES.longestTimerMs);
    setTimeout(
      () => (leftMs > stepMs ? wait(leftMs - stepMs) : controller.abort()),
      stepMs,
    ).unref();
  };
  wait(delayMs);
  return controller.signal;
}
