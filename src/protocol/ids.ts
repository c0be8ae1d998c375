import { compareText } from './text.js';

/** The journal's ids begin with the offset of their first event. */
export function oldestFirst(left: string, right: string): number {
  return left.length - right.length || compareText(left, right);
}

export function oldestRowFirst(left: { id: string }, right: { id: string }): number {
  return oldestFirst(left.id, right.id);
}

// Without i, l, o and u, which are misread when an id is typed.
const ALPHABET = '0123456789abcdefghjkmnpqrstvwxyz';

export function randomWord(random: () => number, length: number): string {
  return Array.from({ length }, () => ALPHABET[Math.floor(random() * ALPHABET.length)]).join('');
}
