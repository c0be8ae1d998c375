import { writeSync } from 'node:fs';
import { oneLine } from '../protocol/text.js';

/** Each one shows all that those before it do. */
export const LOG_LEVELS = ['error', 'warn', 'info', 'debug'] as const;
export const LOG_FORMATS = ['text', 'json'] as const;

export interface LogSettings {
  logLevel: (typeof LOG_LEVELS)[number];
  logFormat: (typeof LOG_FORMATS)[number];
}

export type LogLevel = LogSettings['logLevel'];
export type LogFields = Record<string, string | number | undefined>;

export const USUAL_LOG: LogSettings = { logLevel: 'warn', logFormat: 'text' };

/** Writes straight to standard error: a worker's console would lose its last lines on exit. */
export class Logger {
  readonly #rank: number;
  readonly #format: LogSettings['logFormat'];

  constructor({ logLevel, logFormat }: LogSettings) {
    this.#rank = LOG_LEVELS.indexOf(logLevel);
    this.#format = logFormat;
  }

  shows(level: LogLevel): boolean {
    return LOG_LEVELS.indexOf(level) <= this.#rank;
  }

  write(level: LogLevel, message: string, fields: LogFields = {}): void {
    if (!this.shows(level)) return;
    const time = new Date().toISOString();
    const line =
      this.#format === 'json'
        ? JSON.stringify({ time, level, message, ...fields })
        : [time, level, message, ...pairsOf(fields)].join(' ');
    try {
      writeSync(2, `${oneLine(line)}\n`);
    } catch {
      // A closed or full standard error is no reason to stop serving.
    }
  }
}

function pairsOf(fields: LogFields): string[] {
  return Object.entries(fields)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}=${/[\s"]/.test(`${value}`) ? JSON.stringify(value) : value}`);
}

let ofThread = new Logger(USUAL_LOG);

/** Sets how `log` and `logFault` write on this thread. */
export function setUpLog(settings: LogSettings): void {
  ofThread = new Logger(settings);
}

/** For trouble that the server deals with, and for its end. */
export function log(line: string): void {
  ofThread.write('warn', line);
}

export function logFault(doing: string, error: unknown): void {
  const cause = error instanceof Error ? (error.stack ?? error.message) : String(error);
  ofThread.write('error', `${doing}: ${cause}`);
}

/** For a call to a neighbour whose failure the supervisor already deals with. */
export function ignore(): void {}
