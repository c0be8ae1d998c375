import type { Surroundings } from '../runtime/actor.js';
import { Pool } from './feed/bulk.js';
import { Journal } from './journal.js';
import { openStore } from './store/open.js';

export async function createJournal(surroundings: Surroundings): Promise<Journal> {
  const { settings, random } = surroundings;
  return new Journal(surroundings, await openStore(settings.data, random), new Pool(settings.data));
}
