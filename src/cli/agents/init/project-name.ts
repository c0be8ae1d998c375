import { existsSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { clip, oneLine } from '../../../protocol/text.js';
import { shortHash } from '../../identity.js';
import { throughLinks } from '../../repository.js';
import { gitOrNothing } from '../git.js';

const REMOTE = /^(?:[a-z+]+:\/\/[^/]+|[^/]{2,}:(?!\/\/))\/*(.+)$/i;
const LONGEST_CHAIN = 8;

/**
 * The same for every clone, even before the settings file is committed: `owner/name` of the origin,
 * or else the name of the local repository that the clones lead back to.
 */
export function projectNameOf(folder: string, hops = 0): string {
  const ask = (...words: string[]): string | undefined =>
    existsSync(folder) ? gitOrNothing(words, folder) : undefined;
  const gitFolder = throughLinks(resolve(folder, ask('rev-parse', '--git-common-dir') ?? '.'));
  const home = basename(gitFolder) === '.git' ? dirname(gitFolder) : gitFolder;
  const origin = ask('remote', 'get-url', 'origin');
  if (!origin || hops === LONGEST_CHAIN) return `${tidy(basename(home))}-${shortHash(home)}`;

  const [, remotePath] = REMOTE.exec(origin) ?? [];
  if (remotePath) return tidy(remotePath);
  return projectNameOf(resolve(home, origin.replace(/^file:\/\//, '')), hops + 1);
}

function tidy(path: string): string {
  return clip(oneLine(path.replace(/(\.git)?\/*$/, '').toLowerCase()), 60);
}
