import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';

const BOOT_ID = '/proc/sys/kernel/random/boot_id';

/**
 * The name that this machine had when it first worked in a repository. A laptop's name changes with
 * its network, and an agent's name must not, so it is noted in the repository's `.git` folder.
 */
export function firstHostName(gitFolder: string): string {
  const [current = ''] = hostname().split('.');
  const file = join(gitFolder, 'boardcast-host');
  try {
    const machine = machineOf(gitFolder);
    const [notedBy, noted] = existsSync(file) ? readFileSync(file, 'utf8').split('\n') : [];
    if (notedBy === machine && noted) return noted;
    writeFileSync(file, `${machine}\n${current}\n`);
  } catch {
    // A sandbox may keep `.git` read-only. The first command outside it makes the note.
  }
  return current;
}

/**
 * Agents in copies of one checkout, at one path, are kept apart only by their hosts' names, so a
 * copy must not believe the note. A copied folder has another inode, each container of an image has
 * a root of its own, and each clone of a Linux machine has its own boot.
 */
function machineOf(gitFolder: string): string {
  const boot = existsSync(BOOT_ID) ? readFileSync(BOOT_ID, 'utf8').trim() : '';
  return [statSync(gitFolder).ino, statSync('/').birthtimeMs, boot].join(' ');
}
