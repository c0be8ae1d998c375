// Whether a program is there to be run, and how Boardcast itself is.
import { accessSync, constants } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, isAbsolute, join } from 'node:path';

/** A function, since to resolve it loads Node's resolver of modules, which a hook has no time for. */
export function mainFile(): string {
  return createRequire(import.meta.url).resolve('#command');
}

/** The words that start Boardcast, before those of a command. */
export type Launcher = [string, ...string[]];

/** The bare name suits a file that is committed, but only if it will be found. */
export function currentLauncher(): Launcher {
  return canStart('boardcast') ? ['boardcast'] : [process.execPath, mainFile()];
}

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
