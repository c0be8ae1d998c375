import { randomUUID } from 'node:crypto';
import { isAbsolute, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  BoardcastClient,
  type CallInput,
  type Claim,
  type OperationName,
} from '../../client/index.js';
import { ignore } from '../../common/log.js';
import { type CallBoard, Toolbox } from '../../mcp/toolbox.js';
import { asRefusal } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/json.js';
import { isRead, needsRequestId } from '../../protocol/routes.js';
import { repositoryPath, type Worktree, worktreeAt } from '../../git/worktree.js';
import { boardOf, givenName, type Identity, usualName } from '../identity.js';
import { LeaseKeeper } from '../lease-keeper.js';
import { LocalServer } from '../local-server.js';
import { bridgeSession } from '../sessions.js';
import { EditKeeper } from './edit-keeper.js';
import { BridgePeer } from './peer.js';

/** How long a call waits for a server to come back: well inside the minute that clients allow. */
const TIMEOUT_MS = 20_000;
const RETRY_MS = 200;

export interface BridgeOptions extends Partial<Identity> {
  /** With a data folder, it may start a server on it. */
  data: string | undefined;
  log: (line: string) => void;
}

/** Stands between one MCP client and the server, and does what a model would forget to. */
export class Bridge {
  readonly toolbox: Toolbox;
  readonly #options: BridgeOptions;
  readonly #home = worktreeAt(process.cwd());
  /** Its name is settled when the client really begins. */
  readonly #caller: { project: string; agent: string };
  #client: BoardcastClient;
  #edits: EditKeeper | undefined;
  readonly #server: LocalServer;
  readonly #leases: LeaseKeeper;
  readonly #closing = new AbortController();
  #peer: BridgePeer | undefined;

  constructor(options: BridgeOptions) {
    this.#options = options;
    const agent = options.agent ?? givenName() ?? usualName(this.#home);
    this.#client = this.#boardOf(this.#home, agent);
    this.#caller = { project: this.#client.project, agent };
    this.#server = new LocalServer(this.#client.url, this.#home, options.data, options.log);
    this.#leases = new LeaseKeeper(this.#client);
    const call = ((name, input, signal) => this.#call(name, input, signal)) as CallBoard;
    this.toolbox = new Toolbox(call, this.#caller);
  }

  /** Brings up the server if need be, and again whenever it dies, since the hooks need it too. */
  join(): void {
    if (this.#peer) return;
    const home = this.#home;
    if (home) {
      const naming = { given: this.#options.agent ?? givenName(), usual: usualName(home) };
      const { agent } = bridgeSession(home, naming);
      this.#caller.agent = agent;
      this.#client = this.#boardOf(home, agent);
      this.#edits = new EditKeeper(home, agent, (worktree) => this.#boardOf(worktree, agent));
    }
    const { signal } = this.#closing;
    this.#peer = new BridgePeer(this.#client, () => this.#reachServer(signal).catch(ignore));
  }

  /** Claims are left to their leases, so that a client which restarts its servers keeps them. */
  close(): void {
    this.#closing.abort();
    this.#leases.stop();
    this.#edits?.stop();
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

  #boardOf(worktree: Worktree | undefined, agent: string): BoardcastClient {
    const { url, token, project } = boardOf(worktree, this.#options);
    return new BoardcastClient({ url, token, project, agent });
  }

  #reachServer(signal: AbortSignal): Promise<unknown> {
    // A client that restarts its MCP servers must not lose its tickets by that.
    const own = { holder: this.#client.agent, limit: 1_000 };
    return this.#withRetries('claims/list', own, signal).then(({ claims }) => {
      for (const claim of claims as Claim[]) if (claim.ticket) this.#leases.adopt(claim);
    });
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
        await this.#server.answered();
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

/** It may also lead into a worktree that lies inside this one. */
function leavesWorktree(path: string): boolean {
  return isAbsolute(path) || worktreeAt(resolve(path))?.root !== worktreeAt('.')?.root;
}

/** A model's own tools take absolute paths, so it sends those here too. */
function withRelativePaths(input: Fields): Fields {
  const converted = ['paths', 'files'].flatMap((field) => {
    const paths = input[field] as string[] | undefined;
    const relative = paths?.map((path) =>
      leavesWorktree(path) ? repositoryPath(path, field) : path,
    );
    return relative ? [[field, relative] as const] : [];
  });
  return { ...input, ...Object.fromEntries(converted) };
}
