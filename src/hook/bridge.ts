// `boardcast mcp`: stands between one MCP client and the server, and does what a model would forget to.
import { isAbsolute, resolve } from 'node:path';
import {
  BoardcastClient,
  type CallInput,
  type Claim,
  type LiveConnection,
  type OperationName,
  type Presence,
} from '../client/index.js';
import { unique } from '../common/collections.js';
import { ignore } from '../common/log.js';
import { repositoryPath, type Worktree, worktreeAt } from '../git/worktree.js';
import { type CallBoard, Toolbox } from '../mcp/toolbox.js';
import type { Fields } from '../protocol/json.js';
import { isRead } from '../protocol/routes.js';
import type { Clock } from '../runtime/index.js';
import { claimsOf, showActivity } from './board.js';
import { checkoutsOf, renewSession } from './checkout.js';
import { callsIn } from './git-calls.js';
import { boardOf, givenName, type Identity, usualName } from './identity.js';
import { Keeper } from './keeper.js';
import { LeaseKeeper } from './lease-keeper.js';
import { LocalServer } from './local-server.js';
import { clientPid } from './processes.js';
import { bridgeSession, changeSession, isAlive } from './sessions.js';
import { readState, type Session } from './state.js';
import { isBoardOf, recordWork, workMark } from './work.js';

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
  #session: Session | undefined;
  #keeper: Keeper | undefined;
  #reaching: Promise<void> | undefined;
  #hasAnswered = false;
  #recorded: string | undefined;
  /** The peer hangs on a socket, so it departs however the bridge ends, and comes back with the server. */
  #peer: Promise<Peer | undefined> | undefined;

  constructor(options: BridgeOptions) {
    this.#options = options;
    this.#home = worktreeAt(options.cwd ?? process.cwd());
    const agent = options.agent ?? givenName() ?? usualName(this.#home);
    const client = this.#board(this.#home, agent);
    this.#caller = { project: client.project, agent };
    this.#server = new LocalServer(client.url, this.#home, options.data, options.log);
    this.#leases = new LeaseKeeper(client);
    const call = ((name, input, signal) => this.#call(name, input, signal)) as CallBoard;
    this.toolbox = new Toolbox(call, this.#caller);
  }

  /** At each use: finds the session that it acts for, and puts that on the board. */
  join(): void {
    const home = this.#home;
    const naming = { given: this.#options.agent ?? givenName(), usual: usualName(home) };
    this.#session = home && bridgeSession(home, naming, this.#pid);
    const agent = this.#session?.agent ?? this.#caller.agent;
    if (this.#peer && agent === this.#caller.agent) return;
    this.#caller.agent = agent;
    const chores = {
      renew: () => this.#renew(),
      onGit: () => this.#free(),
      onState: () => this.#followHooks(),
    };
    this.#keeper ??= new Keeper(home, chores, this.#options.clock);
    this.#depart();
    this.#peer = this.#attach(this.#board());
  }

  /** Claims are left to their leases, so that a client which restarts its servers keeps them. */
  close(): void {
    this.#closing.abort();
    this.#leases.stop();
    this.#keeper?.stop();
    this.#depart();
  }

  async #call(name: OperationName, given: Fields, signal?: AbortSignal): Promise<Fields> {
    const input = withRelativePaths(given) as CallInput<typeof name> & Fields;
    // Only the note on what waits comes without a signal, and it is not worth waiting for.
    if (!signal) return this.#board().call(name, input);
    const { project, agent = this.#caller.agent } = input as Fields;
    const isOwn = project === this.#caller.project && agent === this.#caller.agent;
    const peer = await this.#peer;
    if (peer?.connection.status === 'reconnecting') void this.#reachServer();
    if (peer && isOwn && (name === 'peers/announce' || name === 'peers/withdraw')) {
      const announcement = input as CallInput<'peers/announce'>;
      if (name === 'peers/announce') return peer.presence.announce(announcement);
      return peer.presence.withdraw(announcement.name).then(() => ({}));
    }
    const answer: Fields = await callsIn(this.#board(), this.#workplace(agent))(name, input, {
      signal,
      retries: RETRIES,
    });
    // On the socket, so that a peer which has to be attached anew also departs with it.
    if (isOwn && peer?.presence.peer) void showActivity(peer.connection.call);
    const granted = isRead(name) ? [] : ([answer.claim ?? answer.claims ?? []].flat() as Claim[]);
    for (const claim of granted) this.#leases.keep(claim, project as string);
    if (isOwn && granted.length > 0 && this.#home && this.#session) {
      const ids = granted.map(({ id }) => id);
      changeSession(this.#home, this.#session, ({ asked = [] }) => ({
        asked: unique([...asked, ...ids]),
      }));
    }
    return answer;
  }

  async #attach(client: BoardcastClient): Promise<Peer | undefined> {
    await this.#reachServer();
    // The session's first hook may have come sooner, and one agent should be one row.
    const replaceHooksPeer = async (): Promise<void> => {
      const { peer } = await client.call('peers/heartbeat', {});
      if (peer.announcements.length === 0) await client.call('peers/detach', { peer: peer.id });
    };
    await replaceHooksPeer().catch(ignore);
    if (this.#closing.signal.aborted) return undefined;
    this.#keeper?.renewAfter(0);
    const connection = client.connect();
    connection.onStatus((status) => {
      if (status === 'reconnecting') void this.#reachServer();
    });
    return { connection, presence: connection.attach() };
  }

  #depart(): void {
    void this.#peer?.then((peer) => peer?.connection.close());
  }

  /** Brings up the server if need be, and again whenever it dies, since the hooks need it too. */
  #reachServer(): Promise<void> {
    const graceMs = this.#hasAnswered && !this.#server.isOurs ? RESTART_GRACE_MS : 0;
    return (this.#reaching ??= this.#server
      .reach(this.#board(), graceMs, this.#closing.signal)
      .then(() => void (this.#hasAnswered = true), ignore)
      .finally(() => (this.#reaching = undefined)));
  }

  /** A lease may be shorter than the time between these renewals, so each gets a timer too. */
  async #renew(): Promise<void> {
    const home = this.#home;
    const renewals = home
      ? this.#sessions().map((it) => renewSession(home, it, (at) => this.#board(at, it.agent)))
      : [claimsOf(this.#board(), this.#caller.agent).then((all) => all.filter((it) => it.ticket))];
    for (const claim of (await Promise.all(renewals)).flat()) this.#leases.adopt(claim);
  }

  async #followHooks(): Promise<void> {
    this.join();
    const home = this.#home;
    const marks =
      home &&
      this.#sessions()
        .map(({ agent, roots }) => workMark(home, agent, roots))
        .join();
    if (marks === this.#recorded) return;
    this.#recorded = marks;
    await this.#free();
  }

  /** Frees what a person has committed, and finishes what a person has merged. */
  async #free(): Promise<void> {
    const home = this.#home;
    for (const { roots, agent } of this.#sessions()) {
      for (const checkout of home ? checkoutsOf(home, roots, (at) => this.#board(at, agent)) : []) {
        const among = checkout.edits.map(({ file }) => file);
        if (among.length > 0) await checkout.reconcile({ when: 'aside', among });
        const { client, worktree } = checkout;
        if (isBoardOf(client, worktree)) await recordWork(client, worktree, among);
      }
    }
  }

  /** Where the agent last worked, which may be a worktree that it made after it began. */
  #workplace(agent: unknown): Worktree | undefined {
    const home = this.#home;
    const { calls = [] } = home ? readState(home) : {};
    const root = calls.findLast((call) => call.agent === agent)?.root;
    return (root ? worktreeAt(root) : undefined) ?? home;
  }

  /** All that it serves, since a client may have several conversations. */
  #sessions(): Session[] {
    const { sessions = [] } = this.#home ? readState(this.#home) : {};
    const isServed = ({ agent, pid, roots }: Session): boolean =>
      agent === this.#caller.agent || (pid === this.#pid && roots[0] === this.#home?.root);
    return sessions.filter((each) => isServed(each) && isAlive(each));
  }

  #board(worktree = this.#home, agent = this.#caller.agent): BoardcastClient {
    const { url, token, project } = boardOf(worktree, this.#options);
    return new BoardcastClient({ url, token, project, agent });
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
