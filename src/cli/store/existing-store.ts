import { resolve } from 'node:path';
import { hasStore } from '../../journal/store/folder.js';
import { BoardcastError } from '../../protocol/errors.js';

export function existingStore(folder: string): string {
  if (hasStore(folder)) return resolve(folder);
  throw new BoardcastError('not_found', `there is no store in ${folder}`);
}
