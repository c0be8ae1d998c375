import { setTimeout as sleep } from 'node:timers/promises';
import { BoardcastClient } from '../../client/index.js';
import { asOwner } from '../../common/secrets.js';
import { addressIn, lockFolder } from '../../store/folder.js';
import { openStore } from '../../store/open.js';
import { Replica } from '../../store/replica.js';
import type { Store } from '../../store/store.js';
import { TokenAdmin as Admin } from '../../domain/tokens/rules.js';
import type { StoredToken } from '../../domain/tokens/schema.js';
import { Tokens } from '../../domain/tokens/table.js';
import { UndoLog } from '../../journal/table.js';
import { WHOLE_SERVER } from '../../protocol/names.js';
import { BoardcastError } from '../../protocol/errors.js';

/** The token operations of one data folder. */
export type TokenAdmin = Pick<Admin, 'create' | 'list' | 'revoke'>;

/** For a server that is starting or stopping, or another command that holds the folder. */
const TIMEOUT_MS = 15_000;
const POLL_MS = 50;

/** Works on the store itself if nobody holds the folder, and else through the server that does. */
export async function withTokenAdmin<Result>(
  folder: string,
  work: (admin: TokenAdmin) => Promise<Result>,
): Promise<Result> {
  for (const deadlineMs = performance.now() + TIMEOUT_MS; ; await sleep(POLL_MS)) {
    let unlock: () => void;
    try {
      unlock = lockFolder(folder);
    } catch (error) {
      if (!(error instanceof BoardcastError) || performance.now() > deadlineMs) throw error;
      const url = addressIn(folder);
      if (url === undefined) continue;
      return asOwner(folder, (token) => work(serverAdmin(new BoardcastClient({ url, token }))));
    }
    return onStore(folder, work).finally(unlock);
  }
}

function serverAdmin(client: BoardcastClient): TokenAdmin {
  return {
    create: (input) => client.call('tokens/create', input),
    list: (input) => client.call('tokens/list', input),
    revoke: (input) => client.call('tokens/revoke', input),
  };
}

async function onStore<Result>(
  folder: string,
  work: (admin: TokenAdmin) => Promise<Result>,
): Promise<Result> {
  const store = await openStore(folder, Math.random);
  try {
    return await work(storeAdmin(store));
  } finally {
    await store.close();
  }
}

/** Not a whole journal, which would also end leases and prune, without the server's settings. */
function storeAdmin(store: Store): TokenAdmin {
  const tokens = new Tokens(new UndoLog());
  store.tables.create(tokens.name);
  for (const { value } of store.tables.scan<StoredToken>(tokens.name, [])) tokens.restore(value);
  return new Admin({
    read: (look) => look(tokens),
    async commit(change) {
      if (new Replica(store.tables).position) {
        const message =
          'the tokens of a board on NATS change only through a server: start this one';
        throw new BoardcastError('unavailable', message);
      }
      const { answer, records = [] } = change(tokens, Date.now());
      await store.commit([{ project: WHOLE_SERVER, records }]);
      for (const record of records) if (record.type === 'row') tokens.restore(record.row);
      return answer;
    },
  });
}
