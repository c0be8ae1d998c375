import { createHash, randomBytes } from 'node:crypto';

/** Not from an actor's `random`, which a seed can replay. The prefix lets a scanner find a leak. */
export function newSecret(): string {
  return `bct_${randomBytes(32).toString('base64url')}`;
}

/** A secret is 256 random bits, so it needs neither a salt nor a slow hash. */
export function hashOf(secret: string): string {
  return createHash('sha256').update(secret).digest('hex');
}
