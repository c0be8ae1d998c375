import type { Command } from 'commander';
import { type AddCommand, newProgram, runProgram } from './program.js';

const COMMANDS: Record<string, () => Promise<AddCommand>> = {
  serve: async () => (await import('./serve.js')).addServeCommand,
  stop: async () => (await import('./stop.js')).addStopCommand,
  token: async () => (await import('./token/command.js')).addTokenCommand,
  move: async () => (await import('./move.js')).addMoveCommand,
  status: async () => (await import('./status.js')).addStatusCommand,
  watch: async () => (await import('./watch.js')).addWatchCommand,
  init: async () => (await import('./setup.js')).addInitCommand,
  doctor: async () => (await import('./setup.js')).addDoctorCommand,
  conflicts: async () => (await import('./conflicts.js')).addConflictsCommand,
  land: async () => (await import('./land.js')).addLandCommand,
  crew: async () => (await import('./crew.js')).addCrewCommand,
  report: async () => (await import('./report.js')).addReportCommand,
  mcp: async () => (await import('./agents.js')).addMcpCommand,
  hook: async () => (await import('./agents.js')).addHookCommand,
  guard: async () => (await import('./agents.js')).addGuardCommand,
  run: async () => (await import('./run.js')).addRunCommand,
  wait: async () => (await import('./waiting.js')).addWaitCommand,
  backup: async () => (await import('./store.js')).addBackupCommand,
  restore: async () => (await import('./store.js')).addRestoreCommand,
  verify: async () => (await import('./store.js')).addVerifyCommand,
  demo: async () => (await import('./demo/command.js')).addDemoCommand,
  load: async () => (await import('./load.js')).addLoadCommand,
  profile: async () => (await import('./profile.js')).addProfileCommand,
};

const operations = async (): Promise<AddCommand> =>
  (await import('./operations/commands.js')).addOperationCommands;

export async function runCommand(asked: string): Promise<void> {
  await runProgram(await programFor(asked));
}

/** Loads only the command that was asked for. Help and mistakes need all of them. */
export async function programFor(asked: string): Promise<Command> {
  const likely = await newProgram([
    (Object.hasOwn(COMMANDS, asked) && COMMANDS[asked]) || operations,
  ]);
  const isFound = likely.commands.some((command) => command.name() === asked);
  return isFound ? likely : newProgram([...Object.values(COMMANDS), operations]);
}
