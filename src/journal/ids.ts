import { randomWord } from '../protocol/ids.js';
import type { Random } from '../runtime/index.js';

/**
 * The offset makes an id unique in its log and orders it by age. The random part keeps it from
 * meaning something else in another project, or after a restore has wound the offsets back.
 */
export function makeId(prefix: string, offset: number, random: Random): string {
  return `${prefix}${offset.toString(36)}-${randomWord(random, 4)}`;
}
