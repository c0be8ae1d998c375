import { execFile } from 'node:child_process';
import { workerFile } from '../common/package.js';
import { BoardcastError } from '../protocol/errors.js';
import type { Extent, Findings } from './verify.js';

export interface Inspection {
  folder: string;
  extent: Extent;
  /** Where to write a backup, if the store is sound. */
  backupFile?: string;
  /** A table whose values are wanted, if that table is sound. */
  table?: string;
}

export type Inspected = Findings & { values?: unknown[] };
export type Verdict = Inspected | { failure: string };

const CRASHES = ['SIGBUS', 'SIGSEGV', 'SIGABRT', 'SIGILL', 'SIGFPE'];

/** Reads the store in a child process, so that the worst of damage crashes only that. */
export function inspect(inspection: Inspection): Promise<Inspected> {
  const words = [workerFile('inspector'), JSON.stringify(inspection)];
  // The embedding program's options, such as a debugger's port, are not meant for it.
  const env = { ...process.env, NODE_OPTIONS: '' };
  return new Promise((resolve, reject) => {
    execFile(process.execPath, words, { env, maxBuffer: Infinity }, (error, stdout, stderr) => {
      if (error?.signal && CRASHES.includes(error.signal)) {
        return resolve({ damage: [`data.mdb can't be read (${error.signal})`], records: {} });
      }
      const verdict: Verdict = error
        ? { failure: stderr.trim() || (error.signal ?? error.message) }
        : (JSON.parse(stdout.slice(stdout.lastIndexOf('\n'))) as Verdict);
      if ('damage' in verdict) return resolve(verdict);
      const message = `reading the store in ${inspection.folder} failed: ${verdict.failure}`;
      reject(new BoardcastError('unavailable', message));
    });
  });
}
