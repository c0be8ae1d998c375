import { createContext } from 'preact';
import { useContext, useMemo, useRef } from 'preact/hooks';
import { newRequestId } from '../../client/calls.js';
import {
  BoardcastError,
  type CallInput,
  type LiveConnection,
  type OperationName,
  type Output,
  type Ticket,
} from '../../client/index.js';
import { type Holders, holdersAmong, type Tickets } from '../model/columns.js';
import {
  changesOf,
  Clash,
  clashesOf,
  draftOf,
  type Edits,
  rebased,
  ticketNamed,
} from '../model/ticket-draft.js';
import { Cell, useCell } from './cell.js';
import type { ProjectFeed } from './project-feed.js';
import type { Session } from './session.js';

/** Thrown when the person backs out of a question on the way to a write. It is never shown. */
export class Cancelled extends Error {}

/** A write that never left the page, for want of a connection. */
export class NotSent extends Error {}

export const isOnline = new Cell(false);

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
    if (this.#options.connection.status === 'closed')
      throw new NotSent('you are signed out, so nothing was sent');
    // The connection would keep it until the server is back, when the person may long have given up.
    if (!this.isConnected) throw new NotSent('the server can’t be reached, so nothing was sent');
    const key = JSON.stringify([name, fields]);
    const requestId = this.#unanswered.get(key) ?? newRequestId();
    this.#unanswered.delete(key);
    try {
      return await this.read(name, { ...fields, requestId });
    } catch (error) {
      if (isRefusal(error, 'unavailable')) this.#unanswered.set(key, requestId);
      const current = isRefusal(error, 'version_conflict') && error.details?.ticket;
      if (current) this.feed.show(current as Ticket);
      throw error;
    }
  }

  /** Makes edits to a ticket as it is now. Only a write that contradicts them is a `Clash`. */
  async updateTicket(
    id: string,
    given: Edits,
    overruling?: { force: true; ifAssignee: string | null },
  ): Promise<Output<'tickets/update'>> {
    for (let retries = 0; ; retries += 1) {
      const live = this.feed.latest.tickets?.get(id);
      if (!live) throw new Error('the ticket has been removed');
      const edits = rebased(given, draftOf(live));
      const clashes = clashesOf(edits, draftOf(live));
      if (clashes.length > 0) throw new Clash(clashes);
      try {
        const input = {
          ...changesOf(edits, live),
          ticket: id,
          person: true,
          ifVersion: live.version,
          ...overruling,
        };
        const answer = await this.write('tickets/update', input);
        this.feed.show(answer.ticket);
        return answer;
      } catch (error) {
        if (!isRefusal(error, 'version_conflict') || retries === RETRIES_PAST_OTHER_WRITES)
          throw error;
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

/** The same function for as long as the same agents hold the same, however often they renew. */
export function useHolders(): Holders {
  const { claims, queue } = useCell(useProjectClient().feed.state).board ?? {};
  const holds = useMemo(() => [...(claims ?? []), ...(queue ?? [])], [claims, queue]);
  const gist = useMemo(() => holds.map(({ id, agent }) => id + agent).join(), [holds]);
  return useMemo(() => holdersAmong(holds), [gist]);
}

const NO_TICKETS: Tickets = new Map();

/** Follows a ticket, by key or id. Once it is removed, it stays as it last was. */
export function useTicket(name: string | undefined): {
  ticket: Ticket | undefined;
  isRemoved: boolean;
  tickets: Tickets;
} {
  const { tickets } = useCell(useProjectClient().feed.state);
  const last = useRef<Ticket | undefined>(undefined);
  const live = useMemo(
    () =>
      tickets && name !== undefined ? ticketNamed(last.current?.id ?? name, tickets) : undefined,
    [tickets, name],
  );
  const ticket = (last.current = live ?? last.current);
  return { ticket, isRemoved: Boolean(ticket && tickets && !live), tickets: tickets ?? NO_TICKETS };
}
