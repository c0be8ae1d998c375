/** As `Math.random`. Actors are handed one, so that a seed can replay them. */
export type Random = () => number;

/** A Weyl sequence through MurmurHash3's finalizer: small, and not for secrets. */
export function seededRandom(seed: string): Random {
  let state = 0;
  const next = (): number => {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return (bits ^ (bits >>> 16)) >>> 0;
  };
  for (const byte of Buffer.from(seed)) state = next() ^ byte;
  return () => next() / 2 ** 32;
}
