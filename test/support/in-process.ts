// A whole server in the test's own thread, for a test that must stall an actor or the disk.
import { onTestFinished } from 'vitest';
import { opened } from '../../src/common/json-text.js';
import { JOURNAL } from '../../src/contracts/actors.js';
import { BoardJournal } from '../../src/domain/journal.js';
import { fullGrant } from '../../src/gateway/access/grant.js';
import { Dispatcher, neighboursOf } from '../../src/gateway/dispatcher.js';
import { Pool } from '../../src/journal/feed/bulk.js';
import { ACTORS, row } from '../../src/server/actors.js';
import { startSystem } from '../../src/server/server.js';
import { openStore } from '../../src/store/open.js';
import { Store } from '../../src/store/store.js';

/** Its clock is manual. `parts` has each actor by its name, and the journal's `tables`. */
export async function startInProcess({
  onTables,
  nowMs = Date.now(),
  mailboxLimit,
  ...options
} = {}) {
  const parts = {};
  const journal = row(
    JOURNAL,
    async (context) => {
      const { data } = context.settings;
      parts.tables = (await openStore(data, context.random)).tables;
      onTables?.(parts.tables);
      return new BoardJournal(context, new Store(parts.tables), new Pool(data));
    },
    {},
  );
  const rows = ACTORS.map((real) => {
    const { create } = real.actor === JOURNAL ? journal : real;
    return { ...real, create: async (context) => (parts[real.actor.name] = await create(context)) };
  });
  const { server, system } = await startSystem(
    rows,
    { port: 0, ...options },
    { manualTimeMs: nowMs, ...(mailboxLimit && { mailboxLimit }) },
  );
  const neighbours = neighboursOf((actor) => system.ref(actor));
  const dispatcher = new Dispatcher(neighbours);
  return {
    parts,
    url: server.url,
    stop: server.close,
    call: (name, input = {}) => dispatcher.call(name, input, { grant: fullGrant() }).then(opened),
    async advance(stepMs) {
      await neighbours.journal.settle();
      await system.advance(stepMs);
      await neighbours.journal.settle();
    },
  };
}

export async function ownInProcess(options?) {
  const server = await startInProcess(options);
  onTestFinished(server.stop);
  return server;
}

/**
 * Stands between one part and its callers until `end` or the test's end. `handle` gets a function
 * that passes the message on, and then the message's values.
 */
export function intercept(part, method, handle = (pass, ..._values) => pass()) {
  const real = part[method];
  const messages = [];
  part[method] = (...values) => {
    messages.push(values);
    return handle(() => real.apply(part, values), ...values);
  };
  const end = () => void (part[method] = real);
  onTestFinished(end);
  return { messages, end };
}
