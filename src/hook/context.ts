// Who speaks in a hook's event, and which worktrees and boards it concerns.
import { BoardcastClient } from '../client/client.js';
import { ignore } from '../common/log.js';
import { getOrCreate } from '../common/collections.js';
import { parentOf, throughLinks, within, type Worktree, worktreeAt } from '../git/worktree.js';
import { TIMES } from '../protocol/limits.js';
import { Checkout, checkoutsOf, renewSession } from './checkout.js';
import type { Adapter, HookEvent } from './event.js';
import { boardOf, givenName, type Identity, secretOf, usualName } from './identity.js';
import { hookSession, isAlive, type Naming, servedSession, subagentName } from './sessions.js';
import { sharedFileOf } from './settings.js';
import { readState, type Session, updateState } from './state.js';
import { isBoardOf, recordWork } from './work.js';

export type HookOptions = Partial<Identity> & { strict?: true; wake?: true };

/** What a phase has to say, line by line. See `Reply`. */
export interface Said {
  refusal?: string[];
  context?: string[];
  warning?: string;
}

/** A server that has just been started, on a busy machine, is slow with its first answers. */
const ANSWER_WITHIN_MS = { start: 10_000, later: 3_000 };
/** The MCP server renews at a third of a lease, so by now it is plain that there is none. */
const RENEW_AFTER_MS = (TIMES.leaseSeconds * 1_000) / 2;

export class HookContext {
  readonly client: Adapter;
  readonly event: HookEvent;
  /** The worktree in which the session began. */
  readonly home: Worktree | undefined;
  readonly #options: HookOptions;
  readonly #here: Worktree | undefined;
  readonly #checkouts = new Map<string, Checkout>();
  #session: Session | undefined;

  constructor(client: Adapter, event: HookEvent, options: HookOptions) {
    this.client = client;
    this.event = event;
    this.#options = options;
    this.#here = worktreeAt(event.cwd);
    this.home = (event.startedIn ? worktreeAt(event.startedIn) : undefined) ?? this.#here;
    this.#visit(this.#here);
  }

  /** Nothing outside a repository, and for a client that doesn't tell its sessions apart. */
  get session(): Session | undefined {
    return this.#session;
  }

  /** The session's name, which its subagents' begin with. */
  get sessionAgent(): string {
    return this.#session?.agent ?? this.#givenName ?? usualName(this.#here);
  }

  get agent(): string {
    const { subagent } = this.event;
    return subagent ? subagentName(this.sessionAgent, subagent) : this.sessionAgent;
  }

  /** The name under which the MCP server acts when a call gives none. */
  get bridgeAgent(): string {
    const [home, session] = [this.home, this.#session];
    if (!home || !session) return this.#givenName ?? usualName(home);
    const state = readState(home);
    // One that has not found this session has a name of its own, and one over HTTP has the usual.
    const served = session.bridge
      ? servedSession(state, home, this.#naming, session.pid)
      : state.sessions.find((it) => !it.id && it.roots[0] === home.root && isAlive(it));
    return this.#givenName ?? served?.agent ?? usualName(home);
  }

  /** Whether the hook has just put something in this agent's own inbox. */
  get hasReported(): boolean {
    return [...this.#checkouts.values()].some(({ hasReported }) => hasReported);
  }

  get token(): string | undefined {
    return secretOf(boardOf(this.home, this.#options).token);
  }

  board(worktree = this.#here, agent = this.agent): BoardcastClient {
    const { url, token, project } = boardOf(worktree, this.#options);
    const timeoutMs = ANSWER_WITHIN_MS[this.event.phase === 'start' ? 'start' : 'later'];
    return new BoardcastClient({ url, token, project, agent, timeoutMs });
  }

  /** The checkout that holds a path, if any board is concerned with it. */
  checkoutAt(path: string): Checkout | undefined {
    const worktree = this.#boardWorktreeOf(worktreeAt(path));
    if (!worktree) return undefined;
    if (!this.#session?.roots.includes(worktree.root)) this.#visit(worktree);
    const create = (): Checkout => new Checkout(this.board(worktree), worktree);
    return getOrCreate(this.#checkouts, worktree.root, create);
  }

  /** Every checkout that the session has worked in. */
  checkouts(agent = this.agent): Checkout[] {
    const roots = [this.#here?.root ?? [], this.#session?.roots ?? []].flat();
    return this.home ? checkoutsOf(this.home, roots, (at) => this.board(at, agent)) : [];
  }

  /** A session keeps what it holds though its MCP server has died, or it never had one. */
  async renewIfDue(): Promise<void> {
    const { home } = this;
    const { id, agent } = this.#session ?? {};
    const session =
      home && readState(home).sessions.findLast((it) => it.id === id && it.agent === agent);
    if (!home || !session || Date.now() - session.renewedAtMs < RENEW_AFTER_MS) return;
    await renewSession(home, session, (at) => this.board(at, session.agent));
  }

  /** The files that the paths really lead to, by checkout, as the board names them. */
  filesAt(paths: string[]): [Checkout, string[]][] {
    const files = new Map<Checkout, Set<string>>();
    for (const path of paths.map(throughLinks)) {
      const checkout = this.checkoutAt(path);
      const file = checkout && within(checkout.worktree.root, path);
      if (file && !/^\.(git(\/|$)|$)/.test(file)) {
        getOrCreate(files, checkout, () => new Set()).add(file);
      }
    }
    return [...files].map(([checkout, each]) => [checkout, [...each]]);
  }

  /** A failure stops nothing: no ticket is finished without another look. */
  async recordWork(scope: 'edits' | 'all' = 'all'): Promise<void> {
    for (const { client, worktree, edits } of this.checkouts()) {
      const edited = scope === 'all' ? undefined : edits.map(({ file }) => file);
      if (isBoardOf(client, worktree)) await recordWork(client, worktree, edited).catch(ignore);
    }
  }

  /** Whether this conversation has heard of something, so that it hears of it once. */
  hasHeard({ worktree }: Checkout, topic: string): boolean {
    return readState(worktree).told.includes(this.keyOf(topic));
  }

  tell({ worktree }: Checkout, topics: string[]): void {
    if (topics.length === 0) return;
    updateState(worktree, ({ told }) => told.push(...topics.map((topic) => this.keyOf(topic))));
  }

  keyOf(topic: string): string {
    return `${this.event.session ?? ''} ${this.agent} ${topic}`;
  }

  get #givenName(): string | undefined {
    return this.#options.agent ?? givenName();
  }

  get #naming(): Naming {
    return { given: this.#givenName, usual: usualName(this.home) };
  }

  #visit(worktree: Worktree | undefined): void {
    const { home, event } = this;
    if (!home || !event.session) return;
    // A waiter may start after its session has ended, and must not bring it back.
    if (event.phase === 'idle') {
      this.#session = readState(home).sessions.findLast(({ id }) => id === event.session);
      return;
    }
    const { root } = worktree ?? home;
    const isStart = event.phase === 'start' && !this.#session;
    this.#session = hookSession(home, this.#naming, { id: event.session, root, isStart });
  }

  /** Any worktree of the agent's repository, or a wired one of another. Others are passed over. */
  #boardWorktreeOf(found: Worktree | undefined): Worktree | undefined {
    const isOwn = [this.home, this.#here].some((own) => own?.commonFolder === found?.commonFolder);
    return !found || isOwn || sharedFileOf(found) ? found : this.#boardWorktreeOf(parentOf(found));
  }
}
