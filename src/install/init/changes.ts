import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { decodeText } from '../../common/text-encoding.js';
import type { Launcher } from '../../hook/programs.js';
import { invalid, messageOf } from '../../protocol/errors.js';

/** Every change is worked out before any is made, so one bad file leaves all of them as they were. */
export interface Change {
  verb: 'create' | 'update' | 'delete' | 'move';
  file: string;
  /** Of a move. */
  to?: string;
  make(): void;
}

/** An edit of one file, as pure functions of its text. An empty text is no file. */
export interface FileEdit {
  /** From the top of the worktree. */
  file: string;
  add(text: string, launcher: Launcher): string;
  remove(text: string): string;
}

export interface Wiring extends FileEdit {
  /** The command that the file has a client run, if it is wired. */
  launcherIn(text: string): string[] | undefined;
}

const BOM = '\uFEFF';

/** Gives a file's text, without its byte order mark, to `use`, and names the file in any fault. */
export function withTextOf<Result>(
  file: string,
  use: (text: string, mark: string) => Result,
): Result {
  try {
    if (!existsSync(file)) return use('', '');
    const { text, encoding, isGuess } = decodeText(readFileSync(file));
    // An edit is saved as UTF-8, the one that clients read, so a wrong guess would damage it.
    if (isGuess) throw new Error('is not UTF-8; save it as that');
    return use(text, /-sig$/i.test(encoding) ? BOM : '');
  } catch (error) {
    throw invalid(file, messageOf(error));
  }
}

export function editOf(file: string, edit: (text: string) => string): Change[] {
  return withTextOf(file, (before, mark) => {
    const after = edit(before);
    if (after === before) return [];
    if (after !== '') return [writing(file, mark + after)];
    // The file behind a link may be shared with other repositories.
    const isLink = lstatSync(file).isSymbolicLink();
    return [isLink ? writing(file, file.endsWith('.json') ? '{}\n' : '') : deleting(file)];
  });
}

/** In place, so that the file keeps its mode, and a link stays one. */
export function writing(file: string, text: string | Buffer, mode?: number): Change {
  const make = (): void => {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
    if (mode !== undefined) chmodSync(file, mode);
  };
  return { verb: existsSync(file) ? 'update' : 'create', file, make };
}

export function deleting(file: string): Change {
  const make = (): void => {
    rmSync(file);
    const isEmpty = (path: string): boolean =>
      lstatSync(path).isDirectory() && readdirSync(path).length === 0;
    for (let folder = dirname(file); isEmpty(folder); folder = dirname(folder)) rmdirSync(folder);
  };
  return { verb: 'delete', file, make };
}
