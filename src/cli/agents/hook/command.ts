import type { Command } from 'commander';
import { type ConnectionOptions, withConnectionOptions } from '../../connection.js';
import { STRICT_OPTION } from '../strictness.js';
import { runHook } from './run.js';

export function addHookCommand(program: Command): void {
  const command = program
    .command('hook')
    .description("Answer one of Claude Code's hook events, read from standard input")
    .option(...STRICT_OPTION);
  withConnectionOptions(command, { agent: true }).action((options: ConnectionOptions) =>
    runHook(options),
  );
}
