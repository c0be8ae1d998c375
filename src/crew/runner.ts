// Runs one agent to its end: a coding client, or the user's own command.
import { appendFileSync, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { jsonOrNothing } from '../client/refusal.js';
import { ignore } from '../common/log.js';
import { span } from '../common/wording.js';
import { withoutCallersGit } from '../git/run.js';
import { cpuMsOf, familyOf } from '../hook/processes.js';
import { currentLauncher } from '../hook/programs.js';
import type { LandSettings } from '../hook/settings.js';
import type { Allowance, CodingClient } from '../install/clients/client.js';
import { runShell, type ShellResult } from '../land/command.js';
import { copyIgnored } from '../land/workspace.js';
import { isFields } from '../protocol/json.js';
import { TIMES } from '../protocol/limits.js';
import { clip, oneLine, shellWord } from '../protocol/text.js';
import type { Access } from './access.js';
import { reservePorts } from './locks.js';
import { lendWiring, takeWiringBack } from './wiring.js';
import type { TaskWorktree } from './worktree.js';

export interface Program {
  client?: CodingClient | undefined;
  command?: string | undefined;
  /** The user's own, for the client. */
  words: string[];
  isTrusted: boolean;
  timeoutMs: number;
  stallMs: number;
  budget?: number | undefined;
}

export interface Order {
  agent: string;
  place: TaskWorktree;
  settings: LandSettings;
  log: string;
  variables?: NodeJS.ProcessEnv;
  signal: AbortSignal;
  /** In place of the program's own. */
  timeoutMs?: number;
  /** An agent that waits for an answer shows no sign of life, however busily it polls. */
  isWaiting?: () => boolean;
  onDoing?: (line: string) => void;
}

export interface Ending {
  /** Nothing if it ended well. */
  failure: string | undefined;
  exitCode: number;
  /** The last thing that it said. */
  said: string;
  output: string;
}

const READING_GIT = ['git status', 'git diff', 'git log', 'git show'];
const LOOKS_FOR_A_STALL = 4;
/** An idle client's timers use a little. */
const BUSY_SHARE = 0.04;
const SAID_CHARACTERS = 300;
const LONGEST_LINE = 4 * 1024 * 1024;

/** Finds the processes of the agents whose names begin so. A dot ends a whole name. */
export function markOf(beginning: string): string {
  return `BOARDCAST_CREW=${beginning}`;
}

export class Runner {
  /** As far as the client has reported it. */
  dollars = 0;
  readonly #program: Program;
  readonly #access: Access;

  constructor(program: Program, access: Access) {
    this.#program = program;
    this.#access = access;
  }

  get isOverBudget(): boolean {
    return this.dollars >= (this.#program.budget ?? Infinity);
  }

  commandLine(settings: LandSettings, mayEdit = true): string {
    const { client, command = '', words } = this.#program;
    const own = client?.headless.words(this.#allowance(settings, mayEdit));
    return own ? [...own, ...words].map(shellWord).join(' ') : command;
  }

  /** Gives the agent its ports and its ignored files, and runs the setup, before `work` begins. */
  async withSetup<Result>(
    order: Order,
    work: (order: Order, failedSetup: ShellResult | undefined) => Promise<Result>,
  ): Promise<Result> {
    const { place, settings } = order;
    const { first, last, unlock } = reservePorts();
    try {
      const ports = { PORT: String(first), BOARDCAST_PORTS: `${first}-${last}` };
      const prepared = { ...order, variables: { ...order.variables, ...ports } };
      await copyIgnored(place.worktree, place.folder, settings.copy);
      const setup = settings.setup ? await this.shell(prepared, settings.setup) : undefined;
      order.signal.throwIfAborted();
      return await work(prepared, setup?.exitCode || setup?.timedOut ? setup : undefined);
    } finally {
      unlock();
    }
  }

  /** A command in the agent's place and name, such as the setup. */
  shell(order: Order, line: string, input?: string): Promise<ShellResult> {
    const { place, settings, signal } = order;
    const [onOutput, env] = [logger(order.log, line), this.#environment(order)];
    const timeoutMs = settings.timeoutSeconds * 1_000;
    return runShell(line, { cwd: place.folder, env, input, timeoutMs, signal, onOutput });
  }

  async run(order: Order, prompt: string, mayEdit: boolean): Promise<Ending> {
    const { client, stallMs } = this.#program;
    const { place, settings, timeoutMs = this.#program.timeoutMs } = order;
    const permissions = client?.headless.settings?.(this.#allowance(settings, mayEdit)) ?? [];
    const lent = client && (await lendWiring(place.worktree, client, permissions));
    const line = this.commandLine(settings, mayEdit);
    const log = logger(order.log, `${line} <<'PROMPT'\n${prompt}PROMPT`);
    const [stall, over] = [new AbortController(), new AbortController()];
    let [said, unfinished, characters] = ['', '', 0];
    const hear = (text: string): void => {
      const lines = (unfinished + text).split('\n');
      unfinished = (lines.pop() ?? '').slice(-LONGEST_LINE);
      for (const each of lines) said = this.#read(each) || said;
      order.onDoing?.(said);
    };
    this.#untilStalled(order, () => characters, over.signal).then(() => stall.abort(), ignore);
    try {
      const { exitCode, timedOut, output } = await runShell(line, {
        cwd: place.folder,
        env: { ...this.#environment(order), ...lent },
        input: prompt,
        timeoutMs,
        signal: AbortSignal.any([order.signal, stall.signal]),
        onOutput(text) {
          characters += text.length;
          log(text);
          hear(text);
        },
      });
      hear('\n');
      const failure =
        (timedOut && `did not end within ${span(timeoutMs / 1_000)}`) ||
        (stall.signal.aborted && `stalled, with no sign of life for ${span(stallMs / 1_000)}`) ||
        (exitCode !== 0 && `exited with ${exitCode}`);
      return { failure: failure || undefined, exitCode, said, output };
    } finally {
      over.abort();
      place.clearLocks();
      await takeWiringBack(place.worktree);
    }
  }

  /** Output, a changed file and the use of a processor are each a sign of life. */
  async #untilStalled(order: Order, written: () => number, signal: AbortSignal): Promise<void> {
    const everyMs = Math.min(this.#program.stallMs / LOOKS_FOR_A_STALL, TIMES.longestTimerMs);
    let before = { signs: '', cpuMs: 0 };
    for (let quiet = 0; quiet < LOOKS_FOR_A_STALL;) {
      await sleep(everyMs, undefined, { signal });
      const cpuMs = cpuMsOf(familyOf([], markOf(`${order.agent}.`)));
      const signs = `${written()} ${await order.place.stamp().catch(() => '')}`;
      const isAlive =
        signs !== before.signs || Math.abs(cpuMs - before.cpuMs) > everyMs * BUSY_SHARE;
      quiet = isAlive && !order.isWaiting?.() ? 0 : quiet + 1;
      before = { signs, cpuMs };
    }
    signal.throwIfAborted();
  }

  /** Counts what a line says was spent, and gives what a person would want of it. */
  #read(line: string): string {
    const headless = this.#program.client?.headless;
    const event = headless?.read && line.startsWith('{') ? jsonOrNothing(line) : undefined;
    const { doing = '', dollars = 0 } = (isFields(event) && headless?.read?.(event)) || {
      doing: line,
    };
    this.dollars += dollars;
    return clip(oneLine(stripVTControlCharacters(doing.slice(0, 10_000))), SAID_CHARACTERS);
  }

  #allowance({ check = '' }: LandSettings, mayEdit: boolean): Allowance {
    const { isTrusted, budget } = this.#program;
    // Clients match each part of a line by itself, and can't write a rule with these characters.
    const parts = check.split(/&&|\|\||[;|\n]/).map((part) => part.trim());
    const commands = [...parts.filter((part) => /^[^(),]+$/.test(part)), ...READING_GIT];
    const dollars = budget && Math.max(budget - this.dollars, 0.0001);
    return { mayEdit, commands, isTrusted, launcher: currentLauncher(), dollars };
  }

  #environment({ agent, place, variables }: Order): NodeJS.ProcessEnv {
    const { url, project, token } = this.#access;
    return {
      ...withoutCallersGit(),
      PWD: place.folder,
      BOARDCAST_URL: url,
      BOARDCAST_PROJECT: project,
      BOARDCAST_TOKEN: typeof token === 'string' ? token : undefined,
      BOARDCAST_AGENT: agent,
      BOARDCAST_CREW: `${agent}.`,
      ...variables,
    };
  }
}

/** Notes a command in a log, and gives the function that adds its output. */
function logger(file: string, command: string): (text: string) => void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  appendFileSync(file, `[${new Date().toISOString()}] $ ${command}\n`);
  return (text) => {
    try {
      appendFileSync(file, text);
    } catch {
      // A full disk is no reason to end the agent.
    }
  };
}
