// The machine's processes: from /proc where there is one, and otherwise from `ps`.
import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { childProcess } from '../git/run.js';
import { namesIn, textOf } from '../git/worktree.js';

interface Process {
  pid: number;
  parent: number;
  name: string;
}

const HAS_PROC = existsSync('/proc/self/stat');
/** What may stand between a coding client and a command that it starts. */
const LAUNCHER = /^-?((ba|da|k|z|fi)?sh|env|timeout|npx|p?npm\b.*|yarn|volta.*|boardcast)$/;

export function isRunning(pid: number): boolean {
  if (HAS_PROC) return fromProc(pid) !== undefined;
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** The nearest first. */
export function ancestors(): Process[] {
  const table = HAS_PROC ? undefined : allProcesses();
  const find = (pid: number): Process | undefined =>
    table ? table.find((each) => each.pid === pid) : fromProc(pid);
  const line: Process[] = [];
  for (let next = find(process.ppid); next; next = next.pid > 1 ? find(next.parent) : undefined) {
    line.push(next);
  }
  return line;
}

/** The coding client that started this hook or this MCP server. */
export function clientPid(): number {
  return ancestors().find(({ name }) => !LAUNCHER.test(name))?.pid ?? process.ppid;
}

/** A process's command line. `ps` doesn't tell the spaces inside a word from those between. */
export function wordsOf(pid: number): string[] {
  if (HAS_PROC) return textOf(`/proc/${pid}/cmdline`)?.split('\0') ?? [];
  const row = ps('-o', 'pid=,command=').find((each) => parseInt(each) === pid);
  return row?.trim().split(' ').slice(1) ?? [];
}

/**
 * Those of some processes that still run, and all that they started. One whose parent has ended is
 * known by `mark`, a `NAME=value` that it inherited.
 */
export function familyOf(pids: number[], mark: string): number[] {
  const all = allProcesses();
  const marked = HAS_PROC
    ? all.map(({ pid }) => pid).filter((pid) => textOf(`/proc/${pid}/environ`)?.includes(mark))
    : ps('-E', '-o', 'pid=,command=').flatMap((row) => (row.includes(mark) ? [parseInt(row)] : []));
  const family = new Set([...pids.filter(isRunning), ...marked]);
  for (const member of family) {
    for (const { pid, parent } of all) if (parent === member) family.add(pid);
  }
  return [...family];
}

/** The processor time that some processes have used, with that of their children who have ended. */
export function cpuMsOf(pids: number[]): number {
  const times = HAS_PROC
    ? pids.flatMap((pid) => {
        const fields = textOf(`/proc/${pid}/stat`)?.replace(/.*\) /s, '').split(' ') ?? [];
        return fields.slice(11, 15).map((ticks) => Number(ticks) * 10);
      })
    : ps('-S', '-o', 'pid=,time=').map((row) => {
        const [pid, time = ''] = row.trim().split(/ +/);
        const seconds = time.split(':').reduce((sum, part) => sum * 60 + Number(part), 0);
        return pids.includes(Number(pid)) ? seconds * 1_000 : 0;
      });
  return times.reduce((sum, each) => sum + each, 0);
}

function allProcesses(): Process[] {
  if (HAS_PROC) return namesIn('/proc').flatMap((name) => fromProc(Number(name)) ?? []);
  return ps('-o', 'pid=,ppid=,comm=').flatMap((row) => {
    const [, pid, parent, path] = /(\d+) +(\d+) +(.+)/.exec(row) ?? [];
    return path ? [{ pid: Number(pid), parent: Number(parent), name: basename(path) }] : [];
  });
}

function fromProc(pid: number): Process | undefined {
  const [, name, state, parent] =
    /\((.*)\) (\S) (\d+)/s.exec(textOf(`/proc/${pid}/stat`) ?? '') ?? [];
  return name === undefined || state === 'Z' ? undefined : { pid, parent: Number(parent), name };
}

/** Nothing on Windows, which has no `ps`. */
function ps(...words: string[]): string[] {
  const options = { encoding: 'utf8', maxBuffer: Infinity } as const;
  return (
    childProcess()
      .spawnSync('ps', ['-A', '-ww', ...words], options)
      .stdout?.split('\n') ?? []
  );
}
