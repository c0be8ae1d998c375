import { Command, CommanderError } from 'commander';
import { MANIFEST } from '../common/package.js';
import { BoardcastError, messageOf } from '../protocol/errors.js';
import type { Claim } from '../protocol/rows.js';
import { EXIT, EXIT_OF_REFUSAL } from './exit-codes.js';
import { note, printJson } from './output.js';

export type AddCommand = (program: Command) => void;

export async function newProgram(loaders: (() => Promise<AddCommand>)[]): Promise<Command> {
  const program = new Command('boardcast')
    .description(MANIFEST.description)
    .version(MANIFEST.version)
    .enablePositionalOptions()
    .exitOverride();
  for (const addCommand of await Promise.all(loaders.map((load) => load()))) addCommand(program);
  return program;
}

/** Whatever a command throws ends as a message and an exit code, never as a stack trace. */
export async function runProgram(program: Command): Promise<void> {
  // A write that fails is dealt with by whoever made it: `print` exits, and a server carries on.
  process.stdout.on('error', () => {});
  process.stderr.on('error', () => {});

  let asJson = false;
  program.hook('preAction', (_program, command) => {
    asJson = command.opts().json === true;
  });
  try {
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 1 ? EXIT.invalid : error.exitCode;
    } else await reportFailure(error, asJson);
  }
}

async function reportFailure(error: unknown, asJson: boolean): Promise<void> {
  note(`boardcast: ${messageOf(error)}`);
  process.exitCode = EXIT.failed;
  if (!(error instanceof BoardcastError)) return;

  process.exitCode = EXIT_OF_REFUSAL[error.code] ?? EXIT.failed;
  // A server of another version may not know the operation, or one of its fields.
  if (error.code === 'invalid' || error.code === 'not_found') {
    await (await import('./connection.js')).noteOtherVersion();
  }
  if (asJson) return printJson({ error });
  const { unreachable, obstacle, holders } = error.details ?? {};
  if (unreachable && !obstacle)
    note('Start one with `boardcast serve`, or name another with --url.');
  if (error.code === 'unauthorized') note('Give a token in BOARDCAST_TOKEN.');
  if (Array.isArray(holders) && holders.length > 0) {
    const { listLines } = await import('./views.js');
    note(...listLines('claims', holders as Claim[]));
  }
}
