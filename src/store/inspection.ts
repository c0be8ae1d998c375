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
/** `isWorded`: the failure names its own cause, as a full disk does. */
export type Verdict = Inspected | { failure: string; isWorded?: boolean };

const CRASHES = ['SIGBUS', 'SIGSEGV', 'SIGABRT', 'SIGILL', 'SIGFPE'];

/** Reads the store in a child process, so that the worst of damage crashes only that. */
export function inspect(inspection: Inspection, signal?: AbortSignal): Promise<Inspected> {
  const words = [workerFile('inspector'), JSON.stringify(inspection)];
  // The embedding program's options, such as a debugger's port, are not meant for it.
  const env = { ...process.env, NODE_OPTIONS: '' };
  const options = { env, maxBuffer: Infinity, signal, killSignal: 'SIGKILL' } as const;
  return new Promise((resolve, reject) => {
    execFile(process.execPath, words, options, (error, stdout, stderr) => {
      if (error?.signal && CRASHES.includes(error.signal)) {
        return resolve({ damage: [`data.mdb can't be read (${error.signal})`], records: {} });
      }
      const verdict: Verdict = error
        ? { failure: stderr.trim() || (error.signal ?? error.message) }
        : (JSON.parse(stdout.slice(stdout.lastIndexOf('\n'))) as Verdict);
      if ('damage' in verdict) return resolve(verdict);
      const lead = verdict.isWorded ? '' : `reading the store in ${inspection.folder} failed: `;
      reject(new BoardcastError('unavailable', lead + verdict.failure));
    });
  });
}
