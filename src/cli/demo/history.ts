import { execFile } from 'node:child_process';
import { basename, posix } from 'node:path';
import { normalizeFiles, normalizePaths } from '../../paths/spelling.js';
import { BoardcastError } from '../../protocol/errors.js';
import { clip, oneLine } from '../../protocol/text.js';

export interface Commit {
  hash: string;
  /** The author's name, fit to be an agent's. */
  author: string;
  subject: string;
  files: string[];
  /** The folders of its files, and its files at the top. */
  areas: string[];
}

export interface History {
  name: string;
  /** Oldest first. */
  commits: Commit[];
}

const FILES_PER_COMMIT = 20;
const AREAS_PER_COMMIT = 4;
const OUTPUT_BYTES = 1024 * 1024;

/** The newest commits of a repository, without its merges. */
export async function readHistory(folder: string, count: number): Promise<History> {
  const gitFolder = await git(folder, 'rev-parse', '--path-format=absolute', '--git-common-dir');
  const name = basename(gitFolder.trimEnd().replace(/\/?\.git$/, ''));
  const flags = [
    '-z',
    '--no-merges',
    '--no-show-signature',
    '--encoding=UTF-8',
    '--ignore-missing',
  ];
  const format = '--format=%h%n%aN%n%<(200,trunc)%s';
  const log = await git(
    folder,
    'log',
    ...flags,
    '--abbrev=7',
    format,
    `--max-count=${count}`,
    'HEAD',
    '--',
  );
  const commits: Commit[] = [];
  for (const entry of entriesOf(log).reverse()) {
    const [hash = '', author = '', subject = ''] = entry.split('\n');
    const files = await filesOf(folder, hash);
    commits.push({
      hash,
      author: clip(oneLine(author.replaceAll('@', ' ')), 40) || 'unknown',
      subject: oneLine(subject) || `Commit ${hash}`,
      files,
      areas: areasOf(files),
    });
  }
  if (commits.length === 0)
    throw new BoardcastError('invalid', `${folder} has no commits to replay`);
  return { name, commits };
}

async function filesOf(folder: string, hash: string): Promise<string[]> {
  const flags = ['-r', '-z', '--root', '--name-only', '--no-commit-id'];
  const names = entriesOf(await git(folder, 'diff-tree', ...flags, hash, '--'));
  return accepted(names.slice(0, FILES_PER_COMMIT), normalizeFiles);
}

function areasOf(files: readonly string[]): string[] {
  const areas = files.map((file) => (file.includes('/') ? posix.dirname(file) : file));
  const spelled = accepted(areas, normalizePaths).slice(0, AREAS_PER_COMMIT);
  return spelled.length > 0 ? spelled : ['.'];
}

/** Git allows names that the board refuses, such as `..\x`. The replay does without them. */
function accepted(names: readonly string[], normalize: typeof normalizeFiles): string[] {
  const spelled = names.flatMap((name) => {
    try {
      return normalize([name], 'name');
    } catch {
      return [];
    }
  });
  return [...new Set(spelled)];
}

/** Each entry ends in a NUL, so one that was cut short is dropped. */
function entriesOf(output: string): string[] {
  return output.split('\0').slice(0, -1);
}

/** Of a huge output, only the start is read. */
function git(folder: string, ...words: string[]): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile('git', ['-C', folder, ...words], { maxBuffer: OUTPUT_BYTES }, (error, out, said) => {
      if (!error || error.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') return resolve(out);
      if (error.code === 'ENOENT')
        return reject(new Error('the demo needs git, which is not installed'));
      const reason = said.split('\n')[0]?.replace(/^fatal: /, '');
      const advice = 'Run the demo in a git repository, or name one: boardcast demo PATH';
      reject(
        new BoardcastError('invalid', `cannot read a history in ${folder}: ${reason}. ${advice}`),
      );
    });
  });
}
