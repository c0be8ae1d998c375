// Whether a program is there to be run.
import { accessSync, constants } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';

/** `npx` and `npm run` put folders on the PATH that an agent's will not have. */
export function canStart(program: string): boolean {
  if (isAbsolute(program)) return isExecutable(program);
  return (process.env.PATH ?? '')
    .split(delimiter)
    .some((folder) => !folder.includes('node_modules') && isExecutable(join(folder, program)));
}

export function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
