import { once } from 'node:events';
import type { Command } from 'commander';
import type { LiveConnection, Message, Signal } from '../client/index.js';
import { LIMITS } from '../protocol/limits.js';
import { DEFAULT_PROJECT } from '../protocol/projects.js';
import { someOf } from '../protocol/text.js';
import {
  clientFor,
  type ConnectionOptions,
  whileConnected,
  withConnectionOptions,
} from './connection.js';
import { note, print, printJson } from './output.js';
import { projectNames } from './projects.js';
import { clockTime } from './wording.js';

// Past this much unwritten output the stream is paused, so a stalled pager can't fill the memory.
const UNWRITTEN_BYTES = 1024 * 1024;

// One subscription of the socket listens for new projects.
const MOST_PROJECTS = LIMITS.subscriptionsPerConnection - 1;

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
      const watcher = new Watcher(connection, options.json === true, refusal, !isChosen);
      const projects = isChosen ? [] : await projectNames(connection);
      await watcher.follow([client.project, ...projects], 'now');
      const what = isChosen ? `project ${client.project}` : 'every project';
      if (!ended.aborted) note(`Watching ${what} at ${client.url}. Ctrl-C ends it.`);

      if (!isChosen) followNewProjects(connection, watcher, refusal);
      if (!ended.aborted) await once(ended, 'abort');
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
  // A token that is held to some projects isn't told of new ones.
  connection.subscribe({ follow: 'projects' }, { onMessage, onError: () => {} });
}

class Watcher {
  readonly #connection: LiveConnection;
  readonly #asJson: boolean;
  readonly #refusal: AbortController;
  readonly #namesProjects: boolean;
  readonly #seen = new Set<string>();

  constructor(
    connection: LiveConnection,
    asJson: boolean,
    refusal: AbortController,
    namesProjects: boolean,
  ) {
    this.#connection = connection;
    this.#asJson = asJson;
    this.#refusal = refusal;
    this.#namesProjects = namesProjects;
  }

  /** Adds the projects that are new to it. One that has just appeared is shown from its start. */
  async follow(projects: readonly string[], from: 'now' | 'oldest'): Promise<void> {
    for (const project of projects) {
      if (this.#seen.has(project)) continue;
      this.#seen.add(project);
      if (this.#seen.size <= MOST_PROJECTS) await this.#subscribe(project, from);
      else if (this.#seen.size === MOST_PROJECTS + 1) {
        note(`Following only ${MOST_PROJECTS} projects. Choose any other with --project.`);
      }
    }
  }

  async #subscribe(project: string, from: 'now' | 'oldest'): Promise<void> {
    const past =
      from === 'oldest'
        ? await this.#connection.call('signals/list', { project }, { retries: 5 })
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
      const subscription = this.#connection.subscribe(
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
    const place = this.#namesProjects && project !== DEFAULT_PROJECT ? `[${project}] ` : '';
    return print(signals.map((signal) => `${clockTime(signal.tsMs)}  ${place}${newsOf(signal)}`));
  }
}

function newsOf({ kind, agent, to = [], summary }: Signal): string {
  const who = to.length > 0 ? `${agent ?? ''} → ${someOf(to)}`.trim() : agent;
  return `${kind.padEnd(KIND_CHARACTERS)}  ${who === undefined ? '' : `${who}: `}${summary}`;
}
