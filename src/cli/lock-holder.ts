import { readdirSync, readFileSync, readlinkSync, realpathSync } from 'node:fs';

export interface Holder {
  pid: number;
  /** Its command line. */
  words: string[];
}

/** Who has locked a file, as Linux's /proc tells. Unlike a pid in a file, that can't be stale. */
export function holderOf(file: string): Holder | undefined {
  const path = realpathSync(file);
  const pid = ifVisible(() => readdirSync('/proc'))
    ?.filter((name) => /^\d+$/.test(name))
    .find((each) => holds(each, path));
  const line = pid && ifVisible(() => readFileSync(`/proc/${pid}/cmdline`, 'utf8'));
  return line ? { pid: Number(pid), words: line.split('\0') } : undefined;
}

function holds(pid: string, path: string): boolean {
  const isTheLock = (descriptor: string): boolean =>
    readlinkSync(`/proc/${pid}/fd/${descriptor}`) === path &&
    /^lock:.* WRITE /m.test(readFileSync(`/proc/${pid}/fdinfo/${descriptor}`, 'utf8'));
  const descriptors = ifVisible(() => readdirSync(`/proc/${pid}/fd`)) ?? [];
  return descriptors.some((descriptor) => ifVisible(() => isTheLock(descriptor)));
}

/** Processes and their files come and go, and those of other users are hidden. */
function ifVisible<Seen>(look: () => Seen): Seen | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}
