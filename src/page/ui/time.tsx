import type { VNode } from 'preact';
import { useCell } from '../live/cell.js';
import { serverNow } from '../live/clock.js';
import { age, timeLeft } from '../model/wording.js';

export function TimeLeft({ untilMs }: { untilMs: number }): VNode {
  const words = timeLeft(untilMs - useCell(serverNow));
  return (
    <span class="time" title="Time left on the lease">
      {words}
    </span>
  );
}

export function Age({ sinceMs }: { sinceMs: number }): VNode {
  return <span class="time">{age(useCell(serverNow) - sinceMs)}</span>;
}
