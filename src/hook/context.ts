// Who speaks in a hook's event, and which worktrees it concerns.
import { getOrCreate, unique } from '../common/collections.js';
import { ignore } from '../common/log.js';
import { parentOf, throughLinks, within, type Worktree, worktreeAt } from '../git/worktree.js';
import { TIMES } from '../protocol/limits.js';
import { AgentContext, nameIn } from './agent.js';
import type { Checkout } from './checkout.js';
import type { Adapter, HookEvent } from './event.js';
import { type Identity, namingOf } from './identity.js';
import { hookSession, subagentName } from './sessions.js';
import { sharedFileOf } from './settings.js';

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

export class HookContext extends AgentContext {
  readonly client: Adapter;
  readonly event: HookEvent;

  constructor(client: Adapter, event: HookEvent, options: HookOptions) {
    const { cwd, startedIn, session: id, subagent, phase } = event;
    const here = worktreeAt(cwd);
    const home = (startedIn ? worktreeAt(startedIn) : undefined) ?? here;
    const session = home && id ? hookSession(home, namingOf(home, options), id, phase) : undefined;
    const timeoutMs = ANSWER_WITHIN_MS[phase === 'start' ? 'start' : 'later'];
    const place = { home, here, session, options, timeoutMs };
    super(place, subagent && subagentName(nameIn(place), subagent));
    this.client = client;
    this.event = event;
    if (here) this.#visit(here);
  }

  /** The checkout that holds a path, if any board is concerned with it. */
  checkoutAt(path: string): Checkout | undefined {
    const worktree = this.#boardWorktreeOf(worktreeAt(path));
    if (worktree) this.#visit(worktree);
    return worktree && this.checkoutOf(worktree);
  }

  /** The files that the paths really lead to, by checkout, as the board names them. */
  filesAt(paths: Iterable<string>): [Checkout, string[]][] {
    const files = new Map<Checkout, string[]>();
    for (const path of unique([...paths].map(throughLinks))) {
      const checkout = this.checkoutAt(path);
      const file = checkout && within(checkout.worktree.root, path);
      if (file && !/^\.(git(\/|$)|$)/.test(file)) getOrCreate(files, checkout, () => []).push(file);
    }
    return [...files];
  }

  /** A session keeps what it holds though its MCP server has died, or it never had one. */
  async renewIfDue(): Promise<void> {
    const { renewedAtMs = Infinity } = this.session ?? {};
    if (Date.now() - renewedAtMs < RENEW_AFTER_MS) return;
    await new AgentContext(this.place).renew().catch(ignore);
  }

  keyOf(topic: string): string {
    return `${this.event.session ?? ''} ${this.agent} ${topic}`;
  }

  #visit({ root }: Worktree): void {
    const { session } = this.place;
    if (!session || session.roots.includes(root)) return;
    session.roots.push(root);
    this.changeSession(({ roots }) => ({ roots: roots.includes(root) ? roots : [...roots, root] }));
  }

  /** Any worktree of the agent's repository, or a wired one of another. Others are passed over. */
  #boardWorktreeOf(found: Worktree | undefined): Worktree | undefined {
    const isOwn = [this.home, this.place.here].some(
      (it) => it?.commonFolder === found?.commonFolder,
    );
    return !found || isOwn || sharedFileOf(found) ? found : this.#boardWorktreeOf(parentOf(found));
  }
}
