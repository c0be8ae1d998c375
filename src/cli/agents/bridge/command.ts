import type { Command } from 'commander';
import { clientFor, type ConnectionOptions, withConnectionOptions } from '../../connection.js';
import { dataOption } from '../../data-folder.js';
import { note } from '../../output.js';

interface Options extends ConnectionOptions {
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

async function serveMcp(options: Options): Promise<void> {
  const [{ serveStdio }, { createMcpServer }, { Bridge }] = await Promise.all([
    import('@modelcontextprotocol/server/stdio'),
    import('../../../mcp/server.js'),
    import('./bridge.js'),
  ]);
  if (options.cwd) process.chdir(options.cwd);
  const bridge = new Bridge(clientFor(options), options.start ? options.data : undefined);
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
