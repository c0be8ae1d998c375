import { type Cancel, type Clock, every } from './clock.js';

const STUCK_MS = 30_000;
/** How many looks in a row may find a thread where it was. A start may do all its work in one go. */
const LOOKS = { running: 30, starting: 600 };

/**
 * Finds a thread whose event loop has stopped turning. It counts its own looks and not the time,
 * and only looks that came on time: while the process is suspended or starved, so is the watchdog,
 * and that is held against nobody.
 */
export function watchdog(
  clock: Clock,
  look: () => { phase: keyof typeof LOOKS; progress: unknown },
  onStuck: (stillMs: number) => void,
  stuckMs = STUCK_MS,
): Cancel {
  const lookMs = stuckMs / LOOKS.running;
  let [last, lastMs, stillLooks] = [look(), clock.monotonic(), 0];
  return every(clock, lookMs, () => {
    const [seen, nowMs] = [look(), clock.monotonic()];
    if (seen.progress !== last.progress || seen.phase !== last.phase) stillLooks = 0;
    else if (nowMs - lastMs < 1.5 * lookMs && ++stillLooks === LOOKS[seen.phase])
      onStuck(stillLooks * lookMs);
    [last, lastMs] = [seen, nowMs];
  });
}
