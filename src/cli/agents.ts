import type { Command } from 'commander';
import { checkStaged } from '../agents/guard.js';
import { isStrict } from '../agents/identity.js';
import { messageOf } from '../protocol/errors.js';
import { clientFor, type ConnectionOptions, withConnectionOptions } from './connection.js';
import { EXIT } from './exit-codes.js';
import { dataOption } from './flags.js';
import { runHook } from './hook.js';
import { note } from './output.js';

interface McpOptions extends ConnectionOptions {
  cwd?: string;
  data: string;
  start: boolean;
}

export function addMcpCommand(program: Command): void {
  const command = program
    .command('mcp')
    .description('Serve the board to one coding agent, as an MCP server on stdio')
    .option('--cwd <folder>', "The agent's worktree, for a client that starts servers elsewhere")
    .option('--no-start', 'Never start a local server')
    .addOption(dataOption());
  withConnectionOptions(command, { agent: true }).action(serveMcp);
}

async function serveMcp(options: McpOptions): Promise<void> {
  const [{ serveStdio }, { createMcpServer }, { Bridge }] = await Promise.all([
    import('@modelcontextprotocol/server/stdio'),
    import('../mcp/server.js'),
    import('../agents/bridge/bridge.js'),
  ]);
  if (options.cwd) process.chdir(options.cwd);
  const bridge = new Bridge(clientFor(options), options.start ? options.data : undefined, note);
  const connection = serveStdio(() => createMcpServer(bridge.toolbox, () => bridge.join()), {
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
  'Stop the work when the board cannot be asked (BOARDCAST_STRICT)',
] as const;

export function addHookCommand(program: Command): void {
  const command = program
    .command('hook')
    .description("Answer one of Claude Code's hook events, read from standard input")
    .option(...STRICT_OPTION);
  withConnectionOptions(command, { agent: true }).action((options: ConnectionOptions) =>
    runHook(options),
  );
}

export function addGuardCommand(program: Command): void {
  const command = program
    .command('guard')
    .description("Refuse a commit that touches another agent's claim (git's pre-commit hook)")
    .option(...STRICT_OPTION);
  withConnectionOptions(command, { agent: true }).action(guard);
}

async function guard(options: ConnectionOptions & { strict?: true }): Promise<void> {
  try {
    const client = clientFor(options);
    const refusal = await checkStaged(client);
    if (refusal.length === 0) return;
    note(...refusal);
    process.exitCode = EXIT.conflict;
  } catch (error) {
    if (isStrict(options)) throw error;
    note(`boardcast: warning: this commit was not checked for claims: ${messageOf(error)}`);
  }
}
