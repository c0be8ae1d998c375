import type { Surroundings } from '../runtime/actor.js';
import { Journal } from './journal.js';
import { openStore } from './store/open.js';

export async function createJournal(surroundings: Surroundings): Promise<Journal> {
  return new Journal(
    surroundings,
    await openStore(surroundings.settings.data, surroundings.random),
  );
}
