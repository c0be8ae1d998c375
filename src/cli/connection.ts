import type { Command } from 'commander';
import { ignore } from '../common/log.js';
import { worktreeAt } from '../git/worktree.js';
import { boardOf, defaultDataFolder, defaultIdentity, secretOf } from '../hook/identity.js';
import {
  LocalServer,
  describeServer,
  serverVersion,
  versionMismatch,
} from '../hook/local-server.js';
import { sharedFileOf } from '../hook/settings.js';
import {
  BoardcastClient,
  BoardcastError,
  type Call,
  type LiveConnection,
  type Ticket,
} from '../client/index.js';
import { LIMITS } from '../protocol/limits.js';
import { DEFAULT_PORT } from '../protocol/routes.js';
import { note } from './output.js';

export interface ConnectionOptions {
  url?: string;
  token?: string;
  project?: string;
  agent?: string;
}

/** A server, for requests that the client doesn't make. The URL has no trailing slash. */
export interface Target {
  url: string;
  token?: string;
}

export const JSON_OPTION = ['--json', 'Print JSON'] as const;

export function withConnectionOptions(
  command: Command,
  {
    agent = false,
    starts = true,
    project = "The board (BOARDCAST_PROJECT, else the repository's)",
  } = {},
): Command {
  command
    .optionsGroup('Connection:')
    .option('--url <url>', `The server (BOARDCAST_URL, else http://127.0.0.1:${DEFAULT_PORT})`)
    .option('--token <token>', 'Better given in BOARDCAST_TOKEN, where `ps` does not show it')
    .option('--project <name>', project);
  if (agent)
    command.option('--agent <name>', "Who acts (BOARDCAST_AGENT, else the worktree's name)");
  if (starts) command.hook('preAction', (_, action) => startIfOwn(action).catch(ignore));
  return command
    .optionsGroup('Options:')
    .hook('postAction', () => noteFirstUse(command).catch(ignore));
}

/** The server that this command has turned to, if any. */
let usedUrl: string | undefined;

export function clientFor(options: ConnectionOptions): BoardcastClient {
  const { url, token, project, agent } = defaultIdentity(process.cwd(), options);
  const client = new BoardcastClient({ url, token, project, agent: options.agent ?? agent });
  usedUrl = client.url;
  return client;
}

/** Starts this clone's local server if none runs. What goes wrong is the command's to report. */
async function startIfOwn(command: Command): Promise<void> {
  const worktree = worktreeAt(process.cwd());
  if (!worktree || !sharedFileOf(worktree)) return;
  const options = command.optsWithGlobals<ConnectionOptions & { data?: string }>();
  const client = clientFor(options);
  if (client.url !== new BoardcastClient({ url: boardOf(worktree).url }).url) return;
  const server = new LocalServer(client.url, worktree, options.data ?? defaultDataFolder(), note);
  if (server.canStart && !server.folder) await server.reach(client, 0);
}

/** A board that only a person's commands have used so far is this clone's board too. */
async function noteFirstUse(command: Command): Promise<void> {
  const worktree = worktreeAt(process.cwd());
  if (process.exitCode || !worktree || !sharedFileOf(worktree)) return;
  const server = new LocalServer(clientFor(command.opts()).url, worktree);
  if (server.isNew) await server.noteStore();
}

/** For a command that was refused: says if its server is of another version. */
export async function noteOtherVersion(): Promise<void> {
  if (!usedUrl) return;
  const version = await serverVersion(usedUrl);
  const mismatch = version && versionMismatch(version);
  if (mismatch) note(`${describeServer(usedUrl, version)}. ${mismatch}`);
}

export function targetFor(options: ConnectionOptions): Target {
  const token = secretOf(defaultIdentity(process.cwd(), options).token);
  return { url: clientFor(options).url, token };
}

/**
 * Runs a command that follows a stream, with a signal that aborts on Ctrl-C. A server that is down
 * at the start is an error; one that goes down later is waited for, and the person is told.
 */
export async function whileConnected(
  client: BoardcastClient,
  follow: (connection: LiveConnection, interrupted: AbortSignal) => Promise<void>,
): Promise<void> {
  const interruption = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => interruption.abort());
  const connection = client.connect();
  try {
    await new Promise((resolve) => {
      connection.onStatus(resolve);
      interruption.signal.addEventListener('abort', resolve);
    });
    if (connection.error) throw connection.error;
    if (interruption.signal.aborted) return;
    connection.onStatus((status) => {
      if (status === 'reconnecting') note('Lost the server; reconnecting…');
      if (status === 'live') note('Reconnected.');
    });
    await follow(connection, interruption.signal);
  } finally {
    connection.close();
  }
}

/** The projects on the server; none for a token that may not list them. */
export async function projectNames(client: { call: Call }): Promise<string[]> {
  try {
    return (await client.call('projects/list', {})).projects.map(({ id }) => id);
  } catch (error) {
    if (error instanceof BoardcastError && error.code === 'forbidden') return [];
    throw error;
  }
}

export async function* allTickets(client: BoardcastClient): AsyncGenerator<Ticket> {
  let after: string | undefined;
  do {
    const page = await client.call('tickets/list', { after, limit: LIMITS.pageRows });
    yield* page.tickets;
    after = page.next;
  } while (after !== undefined);
}
