/** As `Math.random`. Actors are handed one, so that a seed can replay them. */
export type Random = () => number;

// Without i, l, o and u, which are misread when an id is typed.
const ALPHABET = '0123456789abcdefghjkmnpqrstvwxyz';

export function randomWord(random: Random, length: number): string {
  return Array.from({ length }, () => ALPHABET[Math.floor(random() * ALPHABET.length)]).join('');
}
