import { writeSync } from 'node:fs';
import { oneLine } from '../protocol/text.js';

/** Writes straight to standard error: a worker's console would lose its last lines on exit. */
export function log(line: string): void {
  try {
    writeSync(2, `${new Date().toISOString()} ${oneLine(line)}\n`);
  } catch {
    // A closed or full standard error is no reason to stop serving.
  }
}

export function logFault(doing: string, error: unknown): void {
  log(`${doing}: ${error instanceof Error ? (error.stack ?? error.message) : String(error)}`);
}

/** For a call to a neighbour whose failure the supervisor already deals with. */
export function ignore(): void {}
