import { createRequire } from 'node:module';
import { canStart } from './programs.js';

export const MAIN_FILE = createRequire(import.meta.url).resolve('#command');

/** The words that start Boardcast, before those of a command. */
export type Launcher = [string, ...string[]];

/** The bare name suits a file that is committed, but only if it will be found. */
export function currentLauncher(): Launcher {
  return canStart('boardcast') ? ['boardcast'] : [process.execPath, MAIN_FILE];
}
