// `boardcast mcp`: stands between one MCP client and the server, and does what a model would forget to.
import { isAbsolute, resolve } from 'node:path';
import type {
  BoardcastClient,
  CallInput,
  Claim,
  LiveConnection,
  OperationName,
  Presence,
} from '../client/index.js';
import { unique } from '../common/collections.js';
import { ignore } from '../common/log.js';
import { repositoryPath, type Worktree, worktreeAt } from '../git/worktree.js';
import { type CallBoard, Toolbox } from '../mcp/toolbox.js';
import type { Fields } from '../protocol/json.js';
import { isRead } from '../protocol/routes.js';
import type { Clock } from '../runtime/index.js';
import { AgentContext } from './agent.js';
import { showActivity } from './board.js';
import { callsIn } from './git-calls.js';
import { type Identity, namingOf } from './identity.js';
import { keep } from './keeper.js';
import { LeaseKeeper } from './lease-keeper.js';
import { LocalServer } from './local-server.js';
import { clientPid } from './processes.js';
import { bridgeSession, isAlive } from './sessions.js';
import { readState, type Session } from './state.js';

/** With the client's backoff, about 20 s: well inside the minute that MCP clients allow a call. */
const RETRIES = 7;
/** Somebody who restarts their own server gets this long, before one of ours takes its port. */
const RESTART_GRACE_MS = 10_000;

export interface BridgeOptions extends Partial<Identity> {
  /** With a data folder, it may start a server on it. */
  data: string | undefined;
  log: (line: string) => void;
  cwd?: string;
  clock?: Clock;
}

interface Peer {
  connection: LiveConnection;
  presence: Presence;
}

export class Bridge {
  readonly toolbox: Toolbox;
  readonly #options: BridgeOptions;
  readonly #home: Worktree | undefined;
  readonly #pid = clientPid();
  readonly #server: LocalServer;
  readonly #leases: LeaseKeeper;
  readonly #closing = new AbortController();
  /** Its name is settled when the client really begins, and follows the client's conversation. */
  readonly #caller: { project: string; agent: string };
  #context: AgentContext;
  /** Aborts when it stops acting under its present name. */
  #presence = new AbortController();
  #reaching: Promise<void> | undefined;
  #hasAnswered = false;
  /** The peer hangs on a socket, so it departs however the bridge ends, and comes back with the server. */
  #peer: Promise<Peer | undefined> | undefined;

  constructor(options: BridgeOptions) {
    this.#options = options;
    this.#home = worktreeAt(options.cwd ?? process.cwd());
    this.#context = this.#contextOf(undefined);
    const client = this.#context.board();
    this.#caller = { project: client.project, agent: this.#context.agent };
    this.#server = new LocalServer(client.url, this.#home, options.data, options.log);
    this.#leases = new LeaseKeeper(client);
    const call = ((name, input, signal) => this.#call(name, input, signal)) as CallBoard;
    this.toolbox = new Toolbox(call, this.#caller);
  }

  /** At each use: finds the session that it acts for, and puts that on the board. */
  join(): void {
    const home = this.#home;
    const session = home && bridgeSession(home, namingOf(home, this.#options), this.#pid);
    this.#context = this.#contextOf(session);
    if (this.#peer && this.#context.agent === this.#caller.agent) return;
    this.#caller.agent = this.#context.agent;
    this.#presence.abort();
    this.#presence = new AbortController();
    this.#peer = this.#attach(this.#context.board(), this.#presence.signal);
  }

  /** Claims are left to their leases, so that a client which restarts its servers keeps them. */
  close(): void {
    this.#closing.abort();
    this.#presence.abort();
    this.#leases.stop();
  }

  async #call(name: OperationName, given: Fields, signal?: AbortSignal): Promise<Fields> {
    const input = withRelativePaths(given) as CallInput<typeof name> & Fields;
    // Only the note on what waits comes without a signal, and it is not worth waiting for.
    if (!signal) return this.#context.board().call(name, input);
    const { project, agent = this.#caller.agent } = input as Fields;
    const isOwn = project === this.#caller.project && agent === this.#caller.agent;
    const peer = await this.#peer;
    if (peer?.connection.status === 'reconnecting') void this.#reachServer();
    if (peer && isOwn && (name === 'peers/announce' || name === 'peers/withdraw')) {
      const announcement = input as CallInput<'peers/announce'>;
      if (name === 'peers/announce') return peer.presence.announce(announcement);
      return peer.presence.withdraw(announcement.name).then(() => ({}));
    }
    const answer: Fields = await callsIn(this.#context.board(), this.#workplace(agent))(
      name,
      input,
      {
        signal,
        retries: RETRIES,
      },
    );
    // On the socket, so that a peer which has to be attached anew also departs with it.
    if (isOwn && peer?.presence.peer) void showActivity(peer.connection.call);
    const granted = isRead(name) ? [] : ([answer.claim ?? answer.claims ?? []].flat() as Claim[]);
    for (const claim of granted) this.#leases.keep(claim, project as string);
    const ids = isOwn ? granted.map(({ id }) => id) : [];
    if (ids.length > 0) {
      this.#context.changeSession(({ asked = [] }) => ({ asked: unique([...asked, ...ids]) }));
    }
    return answer;
  }

  async #attach(client: BoardcastClient, signal: AbortSignal): Promise<Peer | undefined> {
    await this.#reachServer();
    // The session's first hook may have come sooner, and one agent should be one row.
    const replaceHooksPeer = async (): Promise<void> => {
      const { peer } = await client.call('peers/heartbeat', {});
      if (peer.announcements.length === 0) await client.call('peers/detach', { peer: peer.id });
    };
    await replaceHooksPeer().catch(ignore);
    if (signal.aborted) return undefined;
    keep(this.#home, () => this.#served(), this.#leases, signal, this.#options.clock);
    const connection = client.connect();
    signal.addEventListener('abort', () => connection.close());
    connection.onStatus((status) => {
      if (status === 'reconnecting') void this.#reachServer();
    });
    return { connection, presence: connection.attach() };
  }

  /** Brings up the server if need be, and again whenever it dies, since the hooks need it too. */
  #reachServer(): Promise<void> {
    const graceMs = this.#hasAnswered && !this.#server.isOurs ? RESTART_GRACE_MS : 0;
    return (this.#reaching ??= this.#server
      .reach(this.#context.board(), graceMs, this.#closing.signal)
      .then(() => void (this.#hasAnswered = true), ignore)
      .finally(() => (this.#reaching = undefined)));
  }

  /** Where the agent last worked, which may be a worktree that it made after it began. */
  #workplace(agent: unknown): Worktree | undefined {
    const home = this.#home;
    const { calls = [] } = home ? readState(home) : {};
    const root = calls.findLast((call) => call.agent === agent)?.root;
    return (root ? worktreeAt(root) : undefined) ?? home;
  }

  /** All that it serves, since a client may have several conversations. */
  #served(): AgentContext[] {
    this.join();
    const home = this.#home;
    if (!home) return [this.#context];
    const isServed = ({ agent, pid, roots }: Session): boolean =>
      agent === this.#caller.agent || (pid === this.#pid && roots[0] === home.root);
    const sessions = readState(home).sessions.filter((each) => isServed(each) && isAlive(each));
    return sessions.map((session) => this.#contextOf(session));
  }

  #contextOf(session: Session | undefined): AgentContext {
    const [home, options] = [this.#home, this.#options];
    return new AgentContext({ home, here: home, session, options });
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
