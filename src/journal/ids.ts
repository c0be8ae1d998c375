import { compareText } from '../protocol/text.js';
import { type Random, randomWord } from '../runtime/random.js';

/**
 * The offset makes an id unique in its log and orders it by age. The random part keeps it from
 * meaning something else in another project, or after a restore has wound the offsets back.
 */
export function makeId(prefix: string, offset: number, random: Random): string {
  return `${prefix}${offset.toString(36)}-${randomWord(random, 4)}`;
}

export function oldestFirst(left: string, right: string): number {
  return left.length - right.length || compareText(left, right);
}

export function oldestRowFirst(left: { id: string }, right: { id: string }): number {
  return oldestFirst(left.id, right.id);
}
