import { once } from 'node:events';
import type { Command } from 'commander';
import type { BoardcastClient, LiveConnection, Message, Signal } from '../client/index.js';
import { clockTime } from '../common/wording.js';
import { LIMITS } from '../protocol/limits.js';
import { DEFAULT_PROJECT } from '../protocol/names.js';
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

type Show = (project: string, signals: readonly Signal[]) => Promise<void>;

export function addWatchCommand(program: Command): void {
  const command = program
    .command('watch')
    .description('Show each announcement, claim and review as it happens')
    .option('--json', 'Print each signal as a line of JSON');
  withConnectionOptions(command, {
    project: 'The board (BOARDCAST_PROJECT, else all of them)',
  }).action(async (options: ConnectionOptions & { json?: true }) => {
    const client = clientFor(options);
    const chosen = options.project ?? process.env.BOARDCAST_PROJECT;
    const showsAll = client.project === DEFAULT_PROJECT && !chosen;
    const show: Show = (project, signals) => {
      if (options.json) return printJson(...signals.map((signal) => ({ project, ...signal })));
      const prefix = showsAll && project !== DEFAULT_PROJECT ? `[${project}] ` : '';
      return print(
        signals.map((each) => `${clockTime(each.tsMs)}  ${prefix}${describeSignal(each)}`),
      );
    };
    await whileConnected(client, (connection, interrupted) =>
      watch(client, connection, showsAll, show, interrupted),
    );
  });
}

async function watch(
  client: BoardcastClient,
  first: LiveConnection,
  showsAll: boolean,
  show: Show,
  interrupted: AbortSignal,
): Promise<void> {
  const failure = new AbortController();
  const fail = (error: unknown): void => failure.abort(error);
  const ended = AbortSignal.any([interrupted, failure.signal]);
  const connections = [first];
  const seen = new Set<string>();

  /** A project that has just appeared is shown from its start. */
  async function follow(projects: readonly string[], from: 'now' | 'oldest'): Promise<void> {
    for (const project of projects) {
      if (seen.has(project) || ended.aborted) continue;
      const connection = (connections[Math.floor(seen.size / PROJECTS_PER_SOCKET)] ??=
        client.connect());
      seen.add(project);
      await subscribe(connection, project, from, show, fail);
    }
  }

  async function start(): Promise<void> {
    await follow([client.project, ...(showsAll ? await projectNames(first) : [])], 'now');
    if (ended.aborted) return;
    const what = showsAll ? 'every project' : `project ${client.project}`;
    note(`Watching ${what} at ${client.url}. Ctrl-C ends it.`);
    if (!showsAll) return;
    const onMessage = ({ event, data }: Message): void => {
      if (event === 'projects.seen') follow(data.projects, 'oldest').catch(fail);
    };
    // A token that is held to some projects isn't told of others.
    const onError = ({ message }: Error): void =>
      note(`Other projects will not be shown (${message}). Choose one with --project.`);
    first.subscribe({ follow: 'projects' }, { onMessage, onError });
  }

  start().catch(fail);
  if (!ended.aborted) await once(ended, 'abort');
  for (const connection of connections.slice(1)) connection.close();
  failure.signal.throwIfAborted();
}

/** Resolves once the stream is ready. */
async function subscribe(
  connection: LiveConnection,
  project: string,
  from: 'now' | 'oldest',
  show: Show,
  onError: (error: Error) => void,
): Promise<void> {
  const past =
    from === 'oldest'
      ? await connection.call('signals/list', { project }, { retries: 5 })
      : undefined;
  if (past) await show(project, past.signals);

  await new Promise<void>((ready) => {
    const onMessage = ({ event, data }: Message): void => {
      if (event === 'stream.ready') ready();
      if (event === 'stream.resync') note(`Some news of ${project} may be missing: ${data.reason}`);
      if (event !== 'blackboard.signals') return;
      const written = show(project, data.signals);
      if (process.stdout.writableLength < UNWRITTEN_BYTES) return;
      subscription.pause();
      void written.then(() => subscription.resume());
    };
    const subscription = connection.subscribe(
      { follow: 'blackboard', frames: 'signals', project, after: past?.cursor, epoch: past?.epoch },
      { onMessage, onError },
    );
  });
}

function describeSignal({ kind, agent, to = [], summary }: Signal): string {
  const who = to.length > 0 ? `${agent ?? ''} → ${someOf(to)}`.trim() : agent;
  return `${kind.padEnd(KIND_CHARACTERS)}  ${who === undefined ? '' : `${who}: `}${summary}`;
}
