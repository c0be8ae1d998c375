import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { invalid, messageOf } from '../protocol/errors.js';

const READ_FAULTS: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'is a folder',
  EACCES: 'may not be read',
};

export function nameOfFile(path: string): string {
  return path === '-' ? 'standard input' : path;
}

/** Reads a file, or standard input for `-`, in UTF-8 or UTF-16. */
export async function readTextFile(path: string): Promise<string> {
  const bytes = await (path === '-' ? buffer(process.stdin) : readFile(path)).catch(
    (error: NodeJS.ErrnoException) => {
      throw invalid(nameOfFile(path), READ_FAULTS[error.code ?? ''] ?? messageOf(error));
    },
  );
  const encoding = encodingOf(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const line = new TextDecoder(encoding).decode(bytes).split('\ufffd')[0]?.split('\n').length;
    const problem = `is not valid ${encoding.toUpperCase()}; save the file as UTF-8`;
    throw invalid(`${nameOfFile(path)}, line ${line}`, problem);
  }
}

/** JSON begins with an ASCII character, so UTF-16 shows by its zero byte even without a mark. */
function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || second === 0) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || first === 0) return 'utf-16be';
  return 'utf-8';
}
