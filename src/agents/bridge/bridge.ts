import { randomUUID } from 'node:crypto';
import { isAbsolute } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { BoardcastClient, CallInput, Claim, OperationName } from '../../client/index.js';
import { ignore } from '../../common/log.js';
import { type CallBoard, Toolbox } from '../../mcp/toolbox.js';
import { asRefusal } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/json.js';
import { isRead, needsRequestId } from '../../protocol/routes.js';
import { LeaseKeeper } from '../lease-keeper.js';
import { LocalServer } from '../local-server.js';
import { repositoryPath } from '../worktree.js';
import { BridgePeer } from './peer.js';

/** How long a call waits for a server to come back: well inside the minute that clients allow. */
const TIMEOUT_MS = 20_000;
const RETRY_MS = 200;

/** Stands between one MCP client and the server, and does what a model would forget to. */
export class Bridge {
  readonly toolbox: Toolbox;
  readonly #client: BoardcastClient;
  readonly #server: LocalServer;
  readonly #leases: LeaseKeeper;
  readonly #closing = new AbortController();
  #peer: BridgePeer | undefined;

  /** With a data folder, it may start a server on it. */
  constructor(client: BoardcastClient, data: string | undefined, log: (line: string) => void) {
    this.#client = client;
    this.#server = new LocalServer(client.url, data, log);
    this.#leases = new LeaseKeeper(client);
    const call = ((name, input, signal) => this.#call(name, input, signal)) as CallBoard;
    this.toolbox = new Toolbox(call, { project: client.project, agent: client.agent });
  }

  /** Brings up the server if need be, since the hooks need it before any tool is called. */
  join(): void {
    if (this.#peer) return;
    const ready = this.#reachServer(this.#closing.signal).catch(ignore);
    this.#peer = new BridgePeer(this.#client, ready);
  }

  /** Claims are left to their leases, so that a client which restarts its servers keeps them. */
  close(): void {
    this.#closing.abort();
    this.#leases.stop();
    this.#peer?.close();
  }

  async #call(name: OperationName, given: Fields, signal?: AbortSignal): Promise<Fields> {
    const input = withRelativePaths(given);
    // Only the note on what waits comes without a signal, and it is not worth waiting for.
    if (!signal) return this.#client.call(name, input as CallInput<typeof name>);
    const peer = this.#isOwn(input) ? this.#peer : undefined;
    if (peer && (name === 'peers/announce' || name === 'peers/withdraw')) {
      await this.#reachServer(signal);
      return peer.say(name, input);
    }
    const answer = await this.#withRetries(name, input, signal);
    void peer?.showActivity();
    if (!isRead(name)) {
      const claims = [answer.claim ?? answer.claims ?? []].flat() as Claim[];
      for (const claim of claims) this.#leases.keep(claim, input.project as string);
    }
    return answer;
  }

  #reachServer(signal: AbortSignal): Promise<unknown> {
    return this.#withRetries('claims/list', { limit: 1 }, signal);
  }

  #isOwn({ project, agent = this.#client.agent }: Fields): boolean {
    return project === this.#client.project && agent === this.#client.agent;
  }

  /** Repeats a call until the server is back. A write keeps its `requestId`, so it happens once. */
  async #withRetries(name: OperationName, given: Fields, signal: AbortSignal): Promise<Fields> {
    const isOnce = needsRequestId(name);
    const input: Fields = { ...(isOnce && { requestId: randomUUID() }), ...given };
    const startMs = performance.now();
    let lostAtMs: number | undefined;
    for (;;) {
      try {
        const answer = await this.#client.call(name, input as CallInput<typeof name>, { signal });
        this.#server.answered();
        return answer;
      } catch (error) {
        signal.throwIfAborted();
        const { code, details } = asRefusal(error);
        // Neither waiting nor another server gets past a certificate or a sandbox.
        if (details?.obstacle) throw error;
        lostAtMs ??= performance.now();
        if (code !== 'unavailable' || performance.now() - lostAtMs > TIMEOUT_MS) throw error;
        if (details?.unreachable) this.#server.missed(performance.now() - lostAtMs);
      }
      await sleep(RETRY_MS, undefined, { signal });
      // A wait for signals goes on for what is left of it. Any other write is repeated unchanged.
      if (name === 'inbox/take' && typeof given.waitSeconds === 'number') {
        input.waitSeconds = Math.max(
          0,
          given.waitSeconds - Math.round((performance.now() - startMs) / 1_000),
        );
      }
    }
  }
}

/** A model's own tools take absolute paths, so it sends those here too. */
function withRelativePaths(input: Fields): Fields {
  const converted = ['paths', 'files'].flatMap((field) => {
    const paths = input[field] as string[] | undefined;
    const relative = paths?.map((path) => (isAbsolute(path) ? repositoryPath(path, field) : path));
    return relative ? [[field, relative] as const] : [];
  });
  return { ...input, ...Object.fromEntries(converted) };
}
