// Checks several landings at once, and finds the one at fault when that fails.
import type { Failure } from './workspace.js';

/** What a batch does to the world. Its steps are merged one upon the other, on the tip of main. */
export interface Checking<Step> {
  /** Checks main with the steps up to this one, or else as it stands. */
  check: (step?: Step) => Promise<Failure | undefined>;
  /** Moves main to the last of these steps, which has just passed. */
  land: (steps: Step[]) => Promise<void>;
}

export type Verdict<Step> =
  | { fault: 'none' }
  | { fault: 'main'; failure: Failure }
  | { fault: 'step'; step: Step; failure: Failure };

/**
 * Lands the steps before the first that fails, by halving. Each half that passes lands at once. A
 * step is blamed only if it fails twice, and main passes between the two.
 */
export async function landBatch<Step>(
  steps: Step[],
  { check, land }: Checking<Step>,
): Promise<Verdict<Step>> {
  let rest = steps;
  /** How many of the rest are known to fail together. */
  let failing: number | undefined;
  while (rest.length > 0) {
    const count = failing === undefined ? rest.length : Math.max(1, failing >> 1);
    const step = rest[count - 1] as Step;
    const isSuspect = failing === 1;
    const ofMain = isSuspect && (await check());
    if (ofMain) return { fault: 'main', failure: ofMain };

    const failure = await check(step);
    if (failure && isSuspect) return { fault: 'step', step, failure };
    if (failure) failing = count;
    else {
      await land(rest.slice(0, count));
      rest = rest.slice(count);
      failing = failing === undefined || isSuspect ? undefined : failing - count;
    }
  }
  return { fault: 'none' };
}
