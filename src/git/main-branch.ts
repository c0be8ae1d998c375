// The one place that decides which branch is main.
import { unique } from '../common/collections.js';
import { BoardcastError } from '../protocol/errors.js';
import { askGit } from './run.js';

export interface MainBranch {
  /** Such as `main`. */
  name: string;
  /** Its full refs that exist, and so at least one: the local branch first, then each remote's. */
  refs: string[];
  commitOf: (ref: string) => string;
}

const USUAL_NAMES = ['main', 'master', 'trunk', 'develop'];
const SETTINGS = String.raw`^(boardcast\.main|init\.defaultbranch)$`;

/**
 * The branch that `boardcast.main` names, or else origin's HEAD. Without either it is the only
 * branch with a usual name, or the only branch of all. It throws rather than choose between two.
 */
export async function mainBranch(folder: string): Promise<MainBranch> {
  const format = '--format=%(refname) %(if)%(symref)%(then)%(symref)%(else)%(objectname)%(end)';
  const [listed, settings] = await Promise.all([
    askGit(folder, ['for-each-ref', format, 'refs/heads', 'refs/remotes']),
    askGit(folder, ['config', '--get-regexp', SETTINGS]).catch(() => ''),
  ]);
  const [refs, setting] = [pairsOf(listed), pairsOf(settings)];
  const commitOf = (ref: string): string => refs.get(ref) ?? '';
  const branches = [...refs.keys()].filter((ref) => !commitOf(ref).startsWith('refs/'));
  const refsOf = (name: string): string[] => branches.filter((ref) => nameOf(ref) === name);
  const names = unique(branches.map(nameOf));

  const stated =
    setting.get('boardcast.main') ??
    nameOf(/^refs.*/.exec(commitOf('refs/remotes/origin/HEAD'))?.[0] ?? '');
  const usual = [...USUAL_NAMES, setting.get('init.defaultbranch')];
  const likely = names.filter((name) => (stated ? name === stated : usual.includes(name)));
  const [name, ...rivals] = stated || likely.length > 0 ? likely : names;
  if (name && rivals.length === 0) return { name, refs: refsOf(name), commitOf };

  const why = stated
    ? `there is no branch ${stated}`
    : name
      ? `it may be ${name} or ${rivals[0]}`
      : 'no branch has a commit';
  const message = `cannot tell which branch is main: ${why}. Name it: git config boardcast.main BRANCH`;
  throw new BoardcastError('invalid', message, { field: 'boardcast.main' });
}

function nameOf(ref: string): string {
  return ref.replace(/^refs\/(heads|remotes\/[^/]+)\//, '');
}

function pairsOf(lines: string): Map<string, string> {
  const pairs = lines.split('\n').filter(Boolean);
  return new Map(pairs.map((line) => line.split(' ') as [string, string]));
}
