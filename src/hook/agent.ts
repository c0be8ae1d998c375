// One agent's session, boards and checkouts, as a hook, a waiter or an MCP server finds them.
import { BoardcastClient } from '../client/client.js';
import type { Claim } from '../client/index.js';
import { getOrCreate, unique } from '../common/collections.js';
import { ignore } from '../common/log.js';
import { type Worktree, worktreeAt } from '../git/worktree.js';
import { claimsOf } from './board.js';
import { Checkout } from './checkout.js';
import { boardOf, type Identity, namingOf, shortHash } from './identity.js';
import { actAsOne } from './sessions.js';
import { readState, type Session, type State, updateState } from './state.js';
import { isBoardOf, recordWork } from './work.js';

export interface Place {
  /** The worktree in which the session began. */
  home: Worktree | undefined;
  /** The one that it is in now. */
  here: Worktree | undefined;
  /** Nothing outside a repository, and for a client that doesn't tell its sessions apart. */
  session: Session | undefined;
  options: Partial<Identity>;
  timeoutMs?: number;
}

export class AgentContext {
  readonly place: Place;
  readonly home: Worktree | undefined;
  readonly agent: string;
  readonly #checkouts = new Map<string, Checkout>();

  /** By default the agent is the session's own, and none of its subagents. */
  constructor(place: Place, agent = nameIn(place)) {
    this.place = place;
    this.home = place.home;
    this.agent = agent;
  }

  /** As it is now, since several processes keep it. */
  get session(): Session | undefined {
    return (this.home && this.#sessionIn(readState(this.home))) ?? this.place.session;
  }

  changeSession(change: (session: Session) => Partial<Session>): void {
    if (!this.home || !this.place.session) return;
    updateState(this.home, (state) => {
      const session = this.#sessionIn(state);
      if (session) Object.assign(session, change(session));
    });
  }

  /** Whether it has just put something in this agent's own inbox. */
  get hasReported(): boolean {
    return [...this.#checkouts.values()].some(({ hasReported }) => hasReported);
  }

  board(worktree = this.place.here): BoardcastClient {
    const { options, timeoutMs } = this.place;
    return new BoardcastClient({ ...boardOf(worktree, options), agent: this.agent, timeoutMs });
  }

  checkoutOf(worktree: Worktree): Checkout {
    const create = (): Checkout => new Checkout(this.board(worktree), worktree);
    return getOrCreate(this.#checkouts, worktree.root, create);
  }

  /** Wherever the session has worked, or the agent has edits. */
  checkouts(): Checkout[] {
    const { home, session, agent } = this;
    if (!home) return [];
    const edited = readState(home).edits.filter((edit) => actAsOne(edit.agent, agent));
    const visited = session?.roots ?? [(this.place.here ?? home).root];
    return unique([...visited, ...edited.map(({ root }) => root)]).map((root) => {
      const worktree = worktreeAt(root);
      return worktree?.root === root ? this.checkoutOf(worktree) : this.checkoutOf(home).at(root);
    });
  }

  /**
   * Renews what a session holds for as long as it lives: its edits, its tickets, and the claims that it
   * asked its MCP server for, which it returns. Whichever of the session's processes is there does it.
   */
  async renew(): Promise<Claim[]> {
    const [board, asked = []] = [this.board(this.home), this.session?.asked];
    const held = await claimsOf(board, this.agent);
    const lasting = held.filter(({ id, ticket }) => ticket !== undefined || asked.includes(id));
    const claims = lasting.map(({ id }) => id);
    if (claims.length > 0) await board.call('claims/renew', { claims });
    for (const checkout of this.checkouts()) await checkout.hold('aside');
    this.changeSession((now) => ({
      renewedAtMs: Date.now(),
      asked: now.asked?.filter((id) => claims.includes(id) || !asked.includes(id)),
    }));
    return lasting;
  }

  /** Changes when the hooks have seen the agent's work change. Most tools change nothing of it. */
  get workMark(): string {
    const { edits = [], heads = {} } = this.home ? readState(this.home) : {};
    const own = edits.filter((edit) => edit.seen && actAsOne(edit.agent, this.agent));
    const commits = this.session?.roots.map((root) => heads[root]) ?? heads;
    return shortHash(JSON.stringify([own.map(({ file }) => file), commits]));
  }

  /** A failure stops nothing: no ticket is finished without another look. */
  async recordWork(scope: 'edits' | 'all' = 'all'): Promise<void> {
    for (const { client, worktree, edits } of this.checkouts()) {
      const edited = scope === 'all' ? undefined : edits.map(({ file }) => file);
      if (isBoardOf(client, worktree)) await recordWork(client, worktree, edited).catch(ignore);
    }
  }

  #sessionIn({ sessions }: State): Session | undefined {
    const own = this.place.session;
    const isIt = ({ id, agent, roots }: Session): boolean =>
      id === own?.id && agent === own?.agent && roots[0] === own.roots[0];
    return sessions.findLast(isIt);
  }
}

export function nameIn({ session, here, options }: Place): string {
  if (session) return session.agent;
  const { given, usual } = namingOf(here, options);
  return given ?? usual;
}
