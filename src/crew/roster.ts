// The names of a crew's agents, and how all that they hold is given back: by their own crew or, if
// that was killed, by the next in the same clone.
import { mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { BoardcastClient, Ticket } from '../client/index.js';
import { namesIn, type Worktree } from '../git/worktree.js';
import { endAll } from '../land/command.js';
import { worktreesFolder } from '../land/workspace.js';
import { asRefusal } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { randomWord } from '../protocol/names.js';
import { lockIfFree, type Unlock } from './locks.js';
import { markOf } from './runner.js';
import { TaskWorktree } from './worktree.js';

/** Somebody else has changed it meanwhile, and it is theirs to say. */
const OVERTAKEN = ['claim_conflict', 'not_found', 'not_holder', 'version_conflict'];

export function isOfACrew(agent: string): boolean {
  return /@crew-\w+-/.test(agent);
}

export class Roster {
  /** Such as `claude@crew-k7m2`. */
  readonly name: string;
  readonly #clone: Worktree;
  readonly #folder: string;
  readonly #unlock: Unlock | undefined;
  #count = 0;

  /** A crew's file is locked for as long as the crew lives. */
  constructor(clone: Worktree, client: string) {
    this.name = `${client}@crew-${randomWord(Math.random, 4)}`;
    this.#clone = clone;
    this.#folder = join(worktreesFolder(clone), 'crews');
    const unseen = `${this.#folder}.${this.name}`;
    this.#unlock = lockIfFree(unseen);
    mkdirSync(this.#folder, { recursive: true });
    renameSync(unseen, join(this.#folder, this.name));
  }

  /** Each ticket's agent has a name of its own, or one's claims would not keep the next out. */
  get next(): string {
    return `${this.name}-${this.#count + 1}`;
  }

  get isEmpty(): boolean {
    return this.#count === 0;
  }

  enlist(): string {
    return `${this.name}-${++this.#count}`;
  }

  /** Cleans up after this clone's dead crews, and gives how many there were. */
  async recover(client: BoardcastClient, tickets: Ticket[]): Promise<number> {
    let count = 0;
    for (const name of namesIn(this.#folder).filter((each) => each.includes('@'))) {
      const unlock = lockIfFree(join(this.#folder, name));
      if (!unlock) continue;
      await endAll(markOf(`${name}-`));
      await giveBack(client, (agent) => agent.startsWith(`${name}-`), tickets);
      for (const each of namesIn(worktreesFolder(this.#clone))) {
        if (each.startsWith(`${name}-`)) await new TaskWorktree(this.#clone, each).discard();
      }
      rmSync(join(this.#folder, name), { force: true });
      unlock();
      count += 1;
    }
    return count;
  }

  /** Only when all has been given back. */
  leave(): void {
    rmSync(join(this.#folder, this.name), { force: true });
    this.#unlock?.();
  }
}

/**
 * Frees the claims of some agents, and returns those of the tickets that are theirs with no attempt
 * counted. Work that is queued stays so, and the board keeps its paths.
 */
export async function giveBack(
  { call }: BoardcastClient,
  isMeant: (agent: string) => boolean,
  tickets: Pick<Ticket, 'id' | 'assignee'>[],
): Promise<void> {
  const putBack = async (id: string): Promise<void> => {
    const [ticket] = (await call('tickets/list', { ticket: id })).tickets;
    const agent = ticket?.assignee;
    if (!agent || !isMeant(agent) || ticket.status === 'done') return;
    if ((await call('landings/list', { ticket: id, open: true })).landings.length > 0) return;
    const move = { status: 'todo', assignee: null, interrupted: true } as const;
    await call('tickets/update', { agent, ticket: id, ifVersion: ticket.version, ...move });
  };
  for (const { id, assignee } of tickets) {
    if (assignee && isMeant(assignee)) await putBack(id).catch(unlessOvertaken);
  }
  const { claims } = await call('claims/list', { limit: LIMITS.pageRows });
  for (const { id, agent, unattended } of claims) {
    if (!isMeant(agent) || unattended) continue;
    await call('claims/release', { agent, claim: id }).catch(unlessOvertaken);
  }
}

export function unlessOvertaken(error: unknown): undefined {
  if (!OVERTAKEN.includes(asRefusal(error).code)) throw error;
  return undefined;
}
