import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { type DecodedText, decodeText } from '../common/text-encoding.js';
import { invalid, messageOf } from '../protocol/errors.js';

const READ_FAULTS: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'is a folder',
  EACCES: 'may not be read',
};

export function nameOfFile(path: string): string {
  return path === '-' ? 'standard input' : path;
}

/** Reads a file, or standard input for `-`. */
export async function readTextFile(path: string, encoding?: string): Promise<DecodedText> {
  try {
    return decodeText(await (path === '-' ? buffer(process.stdin) : readFile(path)), encoding);
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    throw invalid(nameOfFile(path), READ_FAULTS[code] ?? messageOf(error));
  }
}
