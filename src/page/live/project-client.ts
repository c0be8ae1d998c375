import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { newRequestId } from '../../client/calls.js';
import {
  BoardcastError,
  type CallInput,
  type LiveConnection,
  type OperationName,
  type Output,
  type Ticket,
} from '../../client/index.js';
import { type Changes, clashesOf } from '../model/ticket-draft.js';
import type { ProjectFeed } from './project-feed.js';
import type { Session } from './session.js';

/** Thrown when the person backs out of a question on the way to a write. It is never shown. */
export class Cancelled extends Error {}

export interface ProjectClientOptions {
  connection: LiveConnection;
  project: string;
  feed: ProjectFeed;
  session: Session;
  /** The person's agent name, which they are asked for if they have none yet. */
  requireName: () => Promise<string>;
}

/** An agent that reports progress may get in between again, but not for ever. */
const RETRIES_PAST_OTHER_WRITES = 3;

/** Reads and writes one project, as the person at the page. */
export class ProjectClient {
  readonly feed: ProjectFeed;
  readonly project: string;
  readonly #options: ProjectClientOptions;
  /** The request ids of writes whose outcome is unknown, so that a second try can't do it twice. */
  readonly #unanswered = new Map<string, string>();

  constructor(options: ProjectClientOptions) {
    this.#options = options;
    this.feed = options.feed;
    this.project = options.project;
  }

  get isConnected(): boolean {
    return this.#options.connection.status === 'live';
  }

  get canWrite(): boolean {
    return this.#options.session.role !== 'read';
  }

  get canForce(): boolean {
    return this.#options.session.role === 'admin';
  }

  /** Returns the function that stops listening. */
  onProjects(listener: (projects: string[]) => void): () => void {
    const subscription = this.#options.connection.subscribe(
      { follow: 'projects' },
      { onMessage: ({ event, data }) => event === 'projects.seen' && listener(data.projects) },
    );
    return () => subscription.close();
  }

  read<Name extends OperationName>(name: Name, input: CallInput<Name>): Promise<Output<Name>> {
    return this.#options.connection.call(name, { ...input, project: this.project });
  }

  async write<Name extends OperationName>(
    name: Name,
    input: CallInput<Name>,
  ): Promise<Output<Name>> {
    const fields = { ...input, agent: await this.#options.requireName() };
    const key = JSON.stringify([name, fields]);
    const requestId = this.#unanswered.get(key) ?? newRequestId();
    this.#unanswered.delete(key);
    try {
      return await this.read(name, { ...fields, requestId });
    } catch (error) {
      if (isRefusal(error, 'unavailable')) this.#unanswered.set(key, requestId);
      throw error;
    }
  }

  /** Changes a ticket as it was `seen`. Only another write to the same fields stands in the way. */
  async updateTicket(seen: Ticket, changes: Changes, force?: true): Promise<void> {
    for (let ifVersion = seen.version, retries = 0; ; retries += 1) {
      try {
        const input = { ...changes, ticket: seen.id, ifVersion, force };
        return this.feed.show((await this.write('tickets/update', input)).ticket);
      } catch (error) {
        if (!isRefusal(error, 'version_conflict')) throw error;
        const current = error.details?.ticket as Ticket;
        this.feed.show(current);
        const clashes = clashesOf(changes, seen, current);
        if (clashes.length > 0) {
          const message = `somebody else changed its ${clashes.join(' and ')} in the meantime`;
          throw new BoardcastError('version_conflict', message, error.details);
        }
        if (retries === RETRIES_PAST_OTHER_WRITES) throw error;
        ifVersion = current.version;
      }
    }
  }
}

export function isRefusal(error: unknown, code: BoardcastError['code']): error is BoardcastError {
  return error instanceof BoardcastError && error.code === code;
}

export const ProjectClientContext = createContext<ProjectClient | undefined>(undefined);

export function useProjectClient(): ProjectClient {
  const client = useContext(ProjectClientContext);
  if (!client) throw new Error('there is no open project');
  return client;
}
