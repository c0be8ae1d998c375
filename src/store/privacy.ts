import { chmodSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

const OWN_FILE =
  /^((data|lock)\.mdb|format\.json(\.new)?|server\.(lock|url|host)|owner\.[\da-f]{64})$/;
/** These are private from the moment that they are made. */
const OWN_SIDELINE = /^(scratch\.[\da-f-]{36}|replaced-[\d-]{11}\w{6})$/;
/** What a file system, or the Finder, leaves in any folder. */
const SYSTEM_FILES = ['lost+found', '.DS_Store'];

/**
 * Closes the store's files to other users, as after a copy that lost their modes. The folder is
 * closed too unless it holds something else: one that was named by mistake may be `/tmp`.
 */
export function makePrivate(folder: string): void {
  const names = readdirSync(folder).filter(
    (name) => !SYSTEM_FILES.includes(name) && !OWN_SIDELINE.test(name),
  );
  const own = names.filter((name) => OWN_FILE.test(name));
  if (own.length === names.length) restrict(folder, 0o700);
  for (const name of own) restrict(join(folder, name), 0o600);
}

function restrict(path: string, mode: number): void {
  try {
    chmodSync(path, mode);
  } catch (error) {
    // A container's volume may belong to another user, and an owner's proof may be gone by now.
    if (!['EPERM', 'ENOENT'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
  }
}
