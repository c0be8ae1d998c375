import { createHash, randomBytes } from 'node:crypto';
import { lstatSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Not from an actor's `random`, which a seed can replay. The prefix lets a scanner find a leak. */
export function newSecret(): string {
  return `bct_${randomBytes(32).toString('base64url')}`;
}

/** A secret is 256 random bits, so it needs neither a salt nor a slow hash. */
export function hashOf(secret: string): string {
  return createHash('sha256').update(secret).digest('hex');
}

// Whoever can write in the data folder may do anything. To show that to the server that holds the
// folder, they leave a file there that is named by the hash of a fresh secret, and send the secret.
const PREFIX = 'owner.';

/** The secret is good until `use` has settled. */
export async function asOwner<Result>(
  folder: string,
  use: (secret: string) => Promise<Result>,
): Promise<Result> {
  const secret = PREFIX + newSecret();
  const file = proofFile(folder, secret);
  writeFileSync(file, '', { mode: 0o600, flag: 'wx' });
  try {
    return await use(secret);
  } finally {
    rmSync(file, { force: true });
  }
}

export function isOwnerProven(folder: string, secret: string): boolean {
  if (!secret.startsWith(PREFIX)) return false;
  const proof = lstatSync(proofFile(folder, secret), { throwIfNoEntry: false });
  // The store may be in a folder that other users can write in too.
  return proof !== undefined && [0, process.getuid?.()].includes(proof.uid);
}

const LINK_PREFIX = 'link.';
const LINK_MS = 24 * 3_600_000;

/** A secret that stands for a token once, so that it may be printed, and be in a URL. */
export function newLink(folder: string, token: string): string {
  for (const name of readdirSync(folder).filter((each) => /^owner\.[\da-f]{64}$/.test(each))) {
    if (!isFresh(join(folder, name))) rmSync(join(folder, name), { force: true });
  }
  const link = LINK_PREFIX + newSecret();
  writeFileSync(proofFile(folder, link), token, { mode: 0o600, flag: 'wx' });
  return link;
}

/** The token that a link stands for, which uses the link up. */
export function redeemLink(folder: string, link: string): string | undefined {
  const file = proofFile(folder, link);
  if (!link.startsWith(LINK_PREFIX) || !isFresh(file)) return undefined;
  const token = readFileSync(file, 'utf8');
  rmSync(file);
  return token;
}

function isFresh(file: string): boolean {
  return Date.now() - (lstatSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0) < LINK_MS;
}

function proofFile(folder: string, secret: string): string {
  return join(folder, PREFIX + hashOf(secret));
}
