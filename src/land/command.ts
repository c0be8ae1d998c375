// Runs a user's command line so that nothing of it is left afterwards.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { ignore } from '../common/log.js';
import { familyOf } from '../hook/processes.js';
import { LIMITS, TIMES } from '../protocol/limits.js';

export interface ShellOptions {
  cwd: string;
  /** In place of this process's own. */
  env?: NodeJS.ProcessEnv;
  input?: string;
  timeoutMs?: number;
  /** Ends the command. The call still resolves, once all of it has gone. */
  signal?: AbortSignal;
  onOutput?: (text: string) => void;
}

export interface ShellResult {
  /** As a shell has it: 128 and the signal's number, if one ended it. */
  exitCode: number;
  timedOut: boolean;
  /** The end of what it wrote, to both streams. */
  output: string;
}

const TERM_GRACE_MS = 3_000;
const LOOK_EVERY_MS = 20;
const DRAIN_MS = 1_000;

/**
 * The command's process group has a watcher, which reads a pipe that only we hold. So the group ends
 * with us even if we are killed outright.
 */
const WITH_LIFELINE = `( (trap '' TERM; read _ <&3; kill -KILL 0) >/dev/null 2>&1 & )
export BOARDCAST_RUN="$1"; exec sh -c "$0" 3<&-`;

/** Runs a line with `sh -c`. Whatever it started ends when it does. */
export async function runShell(line: string, options: ShellOptions): Promise<ShellResult> {
  const { cwd, env = process.env, input, timeoutMs, signal, onOutput } = options;
  const run = randomUUID();
  const child = spawn('sh', ['-c', WITH_LIFELINE, line, run], {
    cwd,
    env,
    detached: true,
    stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
  });
  await once(child, 'spawn');
  const [exited, closed] = [once(child, 'exit'), once(child, 'close')];
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text: string) => {
      output = (output + text).slice(-LIMITS.outputCharacters);
      onOutput?.(text);
    });
  }
  child.stdin.on('error', ignore).end(input);

  let ending: Promise<void> | undefined;
  let timedOut = false;
  const end = (): void => void (ending ??= endAll(`BOARDCAST_RUN=${run}`, child.pid));
  const timer =
    timeoutMs === undefined
      ? undefined
      : setTimeout(
          () => {
            timedOut = true;
            end();
          },
          Math.min(timeoutMs, TIMES.longestTimerMs),
        );
  signal?.addEventListener('abort', end);
  if (signal?.aborted) end();

  const [code, killer] = (await exited) as [number | null, NodeJS.Signals | null];
  clearTimeout(timer);
  signal?.removeEventListener('abort', end);
  end();
  await ending;
  // A process that left both the group and its environment behind may hold the pipes for good.
  await Promise.race([closed, sleep(DRAIN_MS, undefined, { ref: false })]);
  for (const stream of child.stdio) stream?.destroy();
  return { exitCode: killer ? 128 + constants.signals[killer] : (code ?? 1), timedOut, output };
}

/** The mark finds those that have left the group, as a daemon does. */
export async function endAll(mark: string, group?: number): Promise<void> {
  const groups = group === undefined ? [] : [-group];
  const killAtMs = performance.now() + TERM_GRACE_MS;
  let members = familyOf([], mark);
  send([...groups, ...members], 'SIGTERM');
  while (members.length > 0 && performance.now() < killAtMs) {
    await sleep(LOOK_EVERY_MS);
    members = familyOf(members, mark);
  }
  send([...groups, ...members], 'SIGKILL');
}

function send(pids: number[], name: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, name);
    } catch {
      // It has just ended.
    }
  }
}
