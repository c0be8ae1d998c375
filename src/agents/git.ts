import { spawnSync, type SpawnSyncOptions } from 'node:child_process';

/** What git prints, without the last line break. */
export function git(words: string[], options: SpawnSyncOptions = {}): string {
  const { status, stdout, stderr, error } = spawnSync('git', words, {
    maxBuffer: Infinity,
    ...options,
  });
  if (status === 0) return stdout.toString().replace(/\n$/, '');
  throw new Error(`git ${words[0]} failed: ${error?.message ?? stderr.toString()}`);
}

/** For questions that git answers with a failure when the answer is "none". */
export function gitOrNothing(words: string[], cwd?: string): string | undefined {
  try {
    return git(words, { cwd });
  } catch {
    return undefined;
  }
}
