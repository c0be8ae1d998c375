import { onTestFinished } from 'vitest';
import { startActors } from '../../src/runtime/index.js';

/** A system that is stopped after the test, with all that its `onEvent` has heard. */
export async function started(children, options = {}) {
  const events = [];
  const system = await startActors(children, { onEvent: (it) => events.push(it), ...options });
  onTestFinished(() => system.stop());
  return { system, events };
}

export const never = () => new Promise(() => {});
