import type { Caller } from '../../contracts/operations.js';
import { atLimit, BoardcastError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { mayActAs, WHOLE_SERVER } from '../../protocol/names.js';
import type { Role } from '../../protocol/operations/define.js';
import { type OperationName, OPERATIONS } from '../../protocol/operations/index.js';
import type { Token } from '../../domain/tokens/schema.js';
import type { Topic } from '../../protocol/streams.js';
import type { Cancel } from '../../runtime/index.js';

export type Rights = Pick<Token, 'role' | 'projects' | 'agents'>;

export interface Need {
  role: Role;
  /** It shows or touches the whole server, so a token that is held to projects won't do. */
  allProjects?: boolean;
}

export interface CallInput {
  project: string;
  agent?: string;
  force?: boolean;
}

const RANKS: Record<Role, number> = { read: 0, write: 1, admin: 2 };

/** What the holder of one token may do. All of that token's connections share it. */
export class Grant {
  readonly rights: Rights;
  /** The token's. A server that has no token lets callers in without one. */
  readonly id: string | undefined;
  /** What an actor is told of its limits. Each field costs every call, so none is there in vain. */
  readonly caller: Caller = {};
  readonly held: { connections: number; subscriptions: number };
  /** Of a browser's session: the token's grant, whose limits and end it shares. */
  readonly #parent: Grant | undefined;
  readonly #watchers = new Set<() => void>();
  #ending: string | undefined;

  constructor({ role, projects, agents }: Rights, id?: string, parent?: Grant) {
    this.held = parent?.held ?? { connections: 0, subscriptions: 0 };
    this.#parent = parent;
    this.rights = { role, projects, agents };
    this.id = id;
    if (agents) this.caller.heldTo = agents;
    if (role === 'read') this.caller.isReadOnly = true;
  }

  /** Why it no longer counts, once it doesn't. */
  get ending(): string | undefined {
    return this.#parent?.ending ?? this.#ending;
  }

  end(reason: string): this {
    this.#ending ??= reason;
    for (const watcher of this.#watchers) watcher();
    this.#watchers.clear();
    return this;
  }

  onEnd(watcher: () => void): Cancel {
    this.#watchers.add(watcher);
    const cancel = this.#parent?.onEnd(watcher);
    return () => {
      this.#watchers.delete(watcher);
      cancel?.();
    };
  }

  covers(project: string): boolean {
    return this.rights.projects?.includes(project) ?? true;
  }

  requireLive(): void {
    if (this.ending !== undefined) throw new BoardcastError('unauthorized', this.ending);
  }

  require({ role, allProjects }: Need, what: string): void {
    this.requireLive();
    if (RANKS[this.rights.role] < RANKS[role]) {
      throw forbidden(`${what} needs the role ${role}, and this token has ${this.rights.role}`);
    }
    if (allProjects && this.rights.projects) {
      throw forbidden(`${what} needs a token for all projects`);
    }
  }

  /** The part of a call's check that needs no input, and so comes before the input is read. */
  requireOperation(name: OperationName): void {
    this.require(needOf(name), name);
    if (OPERATIONS[name].scope !== 'server') return;
    // Or it could make itself a token that is held to no name, or that outlives its session.
    if (this.rights.agents) throw forbidden(`${name} needs a token for all agent names`);
    if (this.#parent)
      throw forbidden(`${name} needs the token itself, and not a browser's session`);
  }

  requireInput(name: OperationName, { project, agent, force }: CallInput): void {
    if (force) this.require({ role: 'admin' }, 'force');
    if (OPERATIONS[name].scope === 'project') this.#requireProject(project);
    if (agent === undefined || mayActAs(agent, this.rights.agents)) return;
    const held = this.rights.agents?.join(', ');
    throw forbidden(`this token can't act as ${JSON.stringify(agent)}, only as ${held}`);
  }

  requireTopic({ follow, project }: Topic): void {
    this.require({ role: 'read', allProjects: project === WHOLE_SERVER }, `follow=${follow}`);
    if (project !== WHOLE_SERVER) this.#requireProject(project);
  }

  /** Leaves the other tokens some room. Callers without one can't be told apart. */
  requireRoomFor(what: keyof Grant['held']): void {
    const limit = LIMITS[what] * LIMITS.shareOfToken;
    if (this.id !== undefined && this.held[what] >= limit)
      throw atLimit(`${what} of one token`, limit);
  }

  #requireProject(project: string): void {
    if (this.covers(project)) return;
    const held = this.rights.projects?.join(', ');
    throw forbidden(`this token is not for the project ${JSON.stringify(project)}, only ${held}`);
  }
}

export function needOf(name: OperationName): Need {
  const { role, scope } = OPERATIONS[name];
  return { role, allProjects: scope === 'server' };
}

export function fullGrant(id?: string): Grant {
  return new Grant({ role: 'admin' }, id);
}

function forbidden(message: string): BoardcastError {
  return new BoardcastError('forbidden', message);
}
