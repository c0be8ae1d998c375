import { Command, CommanderError } from 'commander';
import { MANIFEST } from '../common/package.js';
import { EXIT } from './exit-codes.js';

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
    } else await (await import('./failure.js')).reportFailure(error, asJson);
  }
}
