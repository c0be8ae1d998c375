import type { Surroundings } from '../runtime/actor.js';
import { Pool } from './feed/bulk.js';
import { Journal } from './journal.js';
import { type CreateLog, localLog } from './log.js';
import { openStore } from './store/open.js';
import { Replica } from './store/replica.js';
import { Store } from './store/store.js';

export async function createJournal(surroundings: Surroundings): Promise<Journal> {
  const { settings, random } = surroundings;
  const { tables } = await openStore(settings.data, random);
  try {
    const createLog = await logFor(new Replica(tables), surroundings);
    // Joining other servers may have given the store their epoch.
    return new Journal(surroundings, new Store(tables), new Pool(settings.data), createLog);
  } catch (error) {
    await tables.close();
    throw error;
  }
}

async function logFor(replica: Replica, { settings }: Surroundings): Promise<CreateLog> {
  if (!settings.nats) {
    replica.requireLone();
    return localLog;
  }
  const { join } = await import('../mesh/join.js');
  return join(replica, settings.nats);
}
