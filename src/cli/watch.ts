import { once } from 'node:events';
import type { Command } from 'commander';
import type { BoardcastClient, LiveConnection, Message, Signal } from '../client/index.js';
import { clockTime } from '../common/wording.js';
import { LIMITS } from '../protocol/limits.js';
import { DEFAULT_PROJECT } from '../protocol/projects.js';
import { someOf } from '../protocol/text.js';
import {
  clientFor,
  type ConnectionOptions,
  projectNames,
  whileConnected,
  withConnectionOptions,
} from './connection.js';
import { note, print, printJson } from './output.js';

// Past this much unwritten output the stream is paused, so a stalled pager can't fill the memory.
const UNWRITTEN_BYTES = 1024 * 1024;

// One subscription of the first socket listens for new projects.
const PROJECTS_PER_SOCKET = LIMITS.subscriptionsPerConnection - 1;

const KIND_CHARACTERS = 18;

export function addWatchCommand(program: Command): void {
  const command = program
    .command('watch')
    .description('Show each announcement, claim and review as it happens')
    .option('--json', 'Print each signal as a line of JSON');
  withConnectionOptions(command, {
    project: 'The board (BOARDCAST_PROJECT, else all of them)',
  }).action(async (options: ConnectionOptions & { json?: true }) => {
    const client = clientFor(options);
    const isChosen =
      client.project !== DEFAULT_PROJECT || (options.project ?? process.env.BOARDCAST_PROJECT);
    await whileConnected(client, async (connection, interrupted) => {
      const refusal = new AbortController();
      const ended = AbortSignal.any([interrupted, refusal.signal]);
      const sockets = new Sockets(client, connection);
      const watcher = new Watcher(sockets, options.json === true, refusal, !isChosen);
      const begin = async (): Promise<void> => {
        const projects = isChosen ? [] : await projectNames(connection);
        await watcher.follow([client.project, ...projects], 'now');
        if (ended.aborted) return;
        const what = isChosen ? `project ${client.project}` : 'every project';
        note(`Watching ${what} at ${client.url}. Ctrl-C ends it.`);
        if (!isChosen) followNewProjects(connection, watcher, refusal);
      };
      begin().catch((error: unknown) => refusal.abort(error));
      if (!ended.aborted) await once(ended, 'abort');
      sockets.close();
      refusal.signal.throwIfAborted();
    });
  });
}

function followNewProjects(
  connection: LiveConnection,
  watcher: Watcher,
  refusal: AbortController,
): void {
  const onMessage = ({ event, data }: Message): void => {
    if (event !== 'projects.seen') return;
    watcher.follow(data.projects, 'oldest').catch((error: unknown) => refusal.abort(error));
  };
  // A token that is held to some projects isn't told of others.
  const onError = ({ message }: Error): void =>
    note(`Other projects will not be shown (${message}). Choose one with --project.`);
  connection.subscribe({ follow: 'projects' }, { onMessage, onError });
}

/** A socket holds only so many subscriptions, so more are opened as they fill. */
class Sockets {
  readonly #client: BoardcastClient;
  readonly #opened: LiveConnection[] = [];
  #current: LiveConnection;
  #projects = 0;
  #isClosed = false;

  constructor(client: BoardcastClient, first: LiveConnection) {
    this.#client = client;
    this.#current = first;
  }

  /** The connection for one more project. */
  take(): LiveConnection {
    if (this.#projects === PROJECTS_PER_SOCKET && !this.#isClosed) {
      this.#current = this.#client.connect();
      this.#opened.push(this.#current);
      this.#projects = 0;
    }
    this.#projects += 1;
    return this.#current;
  }

  close(): void {
    this.#isClosed = true;
    for (const connection of this.#opened) connection.close();
  }
}

class Watcher {
  readonly #sockets: Sockets;
  readonly #asJson: boolean;
  readonly #refusal: AbortController;
  readonly #namesProjects: boolean;
  readonly #seen = new Set<string>();

  constructor(sockets: Sockets, asJson: boolean, refusal: AbortController, namesProjects: boolean) {
    this.#sockets = sockets;
    this.#asJson = asJson;
    this.#refusal = refusal;
    this.#namesProjects = namesProjects;
  }

  /** Adds the projects that are new to it. One that has just appeared is shown from its start. */
  async follow(projects: readonly string[], from: 'now' | 'oldest'): Promise<void> {
    for (const project of projects) {
      if (this.#seen.has(project)) continue;
      this.#seen.add(project);
      await this.#subscribe(project, from);
    }
  }

  async #subscribe(project: string, from: 'now' | 'oldest'): Promise<void> {
    const connection = this.#sockets.take();
    const past =
      from === 'oldest'
        ? await connection.call('signals/list', { project }, { retries: 5 })
        : undefined;
    if (past) await this.#show(project, past.signals);

    await new Promise<void>((ready) => {
      const onMessage = ({ event, data }: Message): void => {
        if (event === 'stream.ready') ready();
        if (event === 'stream.resync')
          note(`Some news of ${project} may be missing: ${data.reason}`);
        if (event !== 'blackboard.signals') return;
        const written = this.#show(project, data.signals);
        if (process.stdout.writableLength < UNWRITTEN_BYTES) return;
        subscription.pause();
        void written.then(() => subscription.resume());
      };
      const onError = (error: Error): void => {
        this.#refusal.abort(error);
        ready();
      };
      const subscription = connection.subscribe(
        {
          follow: 'blackboard',
          frames: 'signals',
          project,
          after: past?.cursor,
          epoch: past?.epoch,
        },
        { onMessage, onError },
      );
    });
  }

  #show(project: string, signals: readonly Signal[]): Promise<void> {
    if (this.#asJson) return printJson(...signals.map((signal) => ({ project, ...signal })));
    const prefix = this.#namesProjects && project !== DEFAULT_PROJECT ? `[${project}] ` : '';
    return print(
      signals.map((signal) => `${clockTime(signal.tsMs)}  ${prefix}${describeSignal(signal)}`),
    );
  }
}

function describeSignal({ kind, agent, to = [], summary }: Signal): string {
  const who = to.length > 0 ? `${agent ?? ''} → ${someOf(to)}`.trim() : agent;
  return `${kind.padEnd(KIND_CHARACTERS)}  ${who === undefined ? '' : `${who}: `}${summary}`;
}
