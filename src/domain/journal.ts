import { type Context, GATEWAY, type JOURNAL } from '../contracts/actors.js';
import type { JournalGauges } from '../contracts/counters.js';
import { type Bulk, Pool } from '../journal/feed/bulk.js';
import { Journal } from '../journal/journal.js';
import type { CreateSequencer } from '../journal/sequencer.js';
import type { Area } from '../paths/area.js';
import { ofFirstAgents } from '../paths/overlaps.js';
import { WHOLE_SERVER } from '../protocol/names.js';
import type { Claim } from '../protocol/rows.js';
import type { Actor } from '../runtime/index.js';
import { openStore } from '../store/open.js';
import { Replica } from '../store/replica.js';
import { Store } from '../store/store.js';
import { queueGauges } from './claims/queue.js';
import { MODEL } from './registry.js';
import { TOKENS } from './tokens/rules.js';
import type { StoredToken } from './tokens/schema.js';

/** With `join`, the store is one server's copy of a log that it shares with others. */
export async function openJournal(
  context: Context,
  join?: (replica: Replica) => Promise<CreateSequencer>,
): Promise<BoardJournal> {
  const { settings, random, counters } = context;
  const { tables } = await openStore(settings.data, random, (number) =>
    counters.set('commit.number', number),
  );
  try {
    const replica = new Replica(tables);
    if (!join) replica.requireLone();
    const createSequencer = await join?.(replica);
    // Joining other servers may have given the store their epoch.
    return new BoardJournal(context, new Store(tables), new Pool(settings.data), createSequencer);
  } catch (error) {
    await tables.close();
    throw error;
  }
}

/** The engine with every entity's rules, and what the other actors ask of single entities. */
export class BoardJournal extends Journal implements Actor<typeof JOURNAL> {
  constructor(context: Context, store: Store, bulk: Bulk, createSequencer?: CreateSequencer) {
    super(context, MODEL, store, bulk, createSequencer);
  }

  override neighbourUp(name: string): void {
    super.neighbourUp(name);
    // A journal before this one may have died between a commit and its telling.
    if (name === GATEWAY.name) void this.serviceOf(TOKENS).enforceAll();
  }

  claimsMeeting(project: string, area: Area): Claim[] | Promise<Claim[]> {
    return this.engine.read(project, ({ claims }) => ofFirstAgents(claims.holds.meeting(area)));
  }

  tokens(): StoredToken[] | Promise<StoredToken[]> {
    return this.engine.read(WHOLE_SERVER, ({ tokens }) => [...tokens.rows()]);
  }

  async latestTokens(): Promise<StoredToken[]> {
    return this.engine.readLatest(WHOLE_SERVER, ({ tokens }) => [...tokens.rows()]);
  }

  signIn(tokenId: string, hash: string): Promise<void> {
    return this.serviceOf(TOKENS).signIn(tokenId, hash);
  }

  signOut(tokenId: string, hash: string): Promise<void> {
    return this.serviceOf(TOKENS).signOut(tokenId, hash);
  }

  gauges(): JournalGauges {
    return { ...this.storeGauges(), ...queueGauges(this.engine.projects.values()) };
  }
}
