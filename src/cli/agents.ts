import { type Command, InvalidArgumentError, Option } from 'commander';
import type { CodingClient } from '../install/clients/client.js';
import { CLIENT_NAMES, clientNamed } from '../install/clients/index.js';
import { checkStaged } from '../hook/guard.js';
import { type ConnectionOptions, withConnectionOptions } from './connection.js';
import { EXIT } from './exit-codes.js';
import { dataOption } from './flags.js';
import { runHook } from './hook.js';
import { note } from './output.js';

interface McpOptions extends ConnectionOptions {
  cwd?: string;
  data: string;
  start: boolean;
  tools: 'all' | 'core';
}

export function addMcpCommand(program: Command): void {
  const command = program
    .command('mcp')
    .description('Serve the board to one coding agent, as an MCP server on stdio')
    .option('--cwd <folder>', "The agent's worktree, for a client that starts servers elsewhere")
    .option('--no-start', 'Never start a local server')
    .addOption(
      new Option('--tools <set>', 'Every tool, or the sixteen of daily work')
        .choices(['all', 'core'])
        .default('all'),
    )
    .addOption(dataOption());
  withConnectionOptions(command, { agent: true, starts: false }).action(serveMcp);
}

async function serveMcp(options: McpOptions): Promise<void> {
  const [{ serveStdio }, { createMcpServer }, { toolset }, { Bridge }] = await Promise.all([
    import('@modelcontextprotocol/server/stdio'),
    import('../mcp/server.js'),
    import('../mcp/tools.js'),
    import('../hook/bridge.js'),
  ]);
  // Headless, Cursor leaves its variable as it is written, and starts servers in the workspace.
  if (options.cwd && options.cwd !== '${workspaceFolder}') process.chdir(options.cwd);
  const bridge = new Bridge({
    ...options,
    cwd: process.cwd(),
    data: options.start ? options.data : undefined,
    log: note,
  });
  const tools = toolset(options.tools);
  const connection = serveStdio(() => createMcpServer(bridge.toolbox, () => bridge.join(), tools), {
    onerror: (error) => note(`boardcast: ${error.message}`),
  });
  await new Promise((resolve) => {
    process.stdin.once('end', resolve).once('close', resolve);
    for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(name, resolve);
  });
  await connection.close();
  bridge.close();
}

const STRICT_OPTION = [
  '--strict',
  "Stop a person's commit too when the board cannot be asked (BOARDCAST_STRICT)",
] as const;

export function addHookCommand(program: Command): void {
  const command = program
    .command('hook')
    .description("Answer one of a coding client's hook events, read from standard input")
    .option(
      '--client <name>',
      `${CLIENT_NAMES} (default: claude or copilot, whichever runs it)`,
      codingClient,
    )
    .option('--wake', 'At a stop: wait for news, and wake the idle session with it')
    .option(...STRICT_OPTION);
  withConnectionOptions(command, { agent: true, starts: false }).action(
    ({ client, ...options }: ConnectionOptions & { client?: CodingClient }) =>
      runHook(client, options),
  );
}

export function codingClient(name: string): CodingClient {
  const client = clientNamed(name);
  if (client) return client;
  throw new InvalidArgumentError(`The clients are ${CLIENT_NAMES}.`);
}

export function addGuardCommand(program: Command): void {
  const command = program
    .command('guard')
    .description("Refuse a commit that touches another agent's claim (git's pre-commit hook)")
    .option(...STRICT_OPTION);
  withConnectionOptions(command, { agent: true, starts: false }).action(guard);
}

async function guard(options: ConnectionOptions & { strict?: true }): Promise<void> {
  const { refusal = [], warning } = await checkStaged(options);
  if (warning) note(warning);
  if (refusal.length === 0) return;
  note(...refusal);
  process.exitCode = EXIT.conflict;
}
