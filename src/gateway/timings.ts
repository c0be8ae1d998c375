// What the gateway times as it works. It is kept apart from the metrics' library, which is loaded
// only at the first scrape, and costs an allocation for each observation.
import { getOrCreate } from '../common/collections.js';
import type { ErrorCode } from '../protocol/errors.js';
import type { OperationName } from '../protocol/operations/index.js';
import { stopwatchMs } from '../runtime/index.js';

/** The upper bounds of the buckets. The longest wait for a claim fits under the last finite one. */
export const BOUNDS_MS = [
  0.25,
  0.5,
  1,
  2.5,
  5,
  10,
  25,
  50,
  100,
  250,
  500,
  1_000,
  2_500,
  5_000,
  10_000,
  25_000,
  50_000,
  Infinity,
];

export class Histogram {
  readonly counts = new Float64Array(BOUNDS_MS.length);
  totalMs = 0;

  /** From a time of `stopwatchMs` until now. Returns how long that is. */
  recordSince(startMs: number): number {
    const durationMs = Math.max(0, stopwatchMs() - startMs);
    (this.counts[BOUNDS_MS.findIndex((boundMs) => durationMs <= boundMs)] as number) += 1;
    this.totalMs += durationMs;
    return durationMs;
  }
}

export type CallOutcome = 'ok' | ErrorCode;

interface OperationTimings {
  outcomes: Map<CallOutcome, number>;
  durations: Histogram;
  /** Of the calls that asked to wait, which would drown the others. */
  waits: Histogram;
}

export class Timings {
  /** Once for a pass: from its oldest write until its last socket has been written. */
  readonly changes = new Histogram();
  readonly calls = new Map<OperationName, OperationTimings>();
  /** Set while a profile is taken. */
  onCall: ((project: string, durationMs: number) => void) | undefined;

  recordCall(
    name: OperationName,
    outcome: CallOutcome,
    startMs: number,
    mayWait: boolean,
    project?: string,
  ): void {
    const { outcomes, durations, waits } = getOrCreate(this.calls, name, newOperation);
    outcomes.set(outcome, (outcomes.get(outcome) ?? 0) + 1);
    const durationMs = (mayWait ? waits : durations).recordSince(startMs);
    if (project !== undefined) this.onCall?.(project, mayWait ? 0 : durationMs);
  }
}

function newOperation(): OperationTimings {
  return { outcomes: new Map(), durations: new Histogram(), waits: new Histogram() };
}
