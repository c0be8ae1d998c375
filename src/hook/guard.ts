// Git's pre-commit hook: refuses a commit of another agent's files.
import { join } from 'node:path';
import { BoardcastClient } from '../client/client.js';
import { isTransient } from '../client/refusal.js';
import { asRefusal } from '../protocol/errors.js';
import type { HeldFile } from './board.js';
import { Checkout } from './checkout.js';
import type { Said } from './context.js';
import { fieldsOf, git, gitOrNothing } from '../git/run.js';
import { currentWorktree, nearestWorktree, throughLinks, within } from '../git/worktree.js';
import { defaultIdentity, givenName, type Identity, strictness } from './identity.js';
import { actAsOne, callingSession } from './sessions.js';
import { readState } from './state.js';
import { commitRefusal } from './words.js';
import { exceptHandedIn } from './work.js';

export type GuardOptions = Partial<Identity> & { strict?: true };

/** Why what is staged here must not be committed, or a warning. It throws if it can't tell and must. */
export async function checkStaged(options: GuardOptions): Promise<Said> {
  const worktree = currentWorktree();
  const submodule = within(worktree.root, currentWorktree(nearestWorktree).root);
  const files = stagedFiles().map((file) => (submodule === '.' ? file : `${submodule}/${file}`));
  const isAgent = !!(options.agent ?? givenName() ?? callingSession(worktree));
  try {
    const identity = defaultIdentity(worktree.root, options);
    const client = new BoardcastClient({ ...identity, agent: options.agent ?? identity.agent });
    const checkout = new Checkout(client, worktree);
    const held = await exceptHandedIn(client, worktree, await checkout.heldAmong(files));
    // A person may commit an agent's edit where it lies, and anything in that agent's own checkout.
    const locals = readState(worktree).sessions.filter(({ roots }) => roots[0] === worktree.root);
    const isLocal = ({ claim }: HeldFile): boolean =>
      locals.some(({ agent }) => actAsOne(agent, claim.agent));
    const others = held.filter(
      (each) => isAgent || !(checkout.isEditedHere(each) || isLocal(each)),
    );
    return { refusal: commitRefusal(others, checkout.agent) };
  } catch (error) {
    const refusal = asRefusal(error);
    const warning = `boardcast: warning: this commit was not checked for claims: ${refusal.message}`;
    const isStrict = strictness(options);
    if (isStrict === false || (isTransient(refusal) && !isAgent && !isStrict)) return { warning };
    // A client's sandbox keeps the guard from the server, but not the hook that ran just before.
    const checked = new Set(
      readState(worktree)
        .calls.flatMap((call) => call.checked)
        .map(throughLinks),
    );
    if (isAgent && files.every((file) => checked.has(throughLinks(join(worktree.root, file)))))
      return {};
    const advice =
      isAgent && isTransient(refusal)
        ? ' In a sandbox, run `git commit` again as a command of its own, so that the hook checks it.'
        : '';
    refusal.message = `commit refused, because claims cannot be checked: ${refusal.message}.${advice}`;
    throw refusal;
  }
}

/** Both names of a renamed file count. What a merge only brings along is not this agent's work. */
function stagedFiles(): string[] {
  const diff = 'diff --cached --name-only --no-renames --no-relative -z'.split(' ');
  const changedSince = (...commit: string[]): string[] => fieldsOf(git([...diff, ...commit, '--']));
  const staged = changedSince();
  const merged = gitOrNothing(['rev-parse', '--quiet', '--verify', 'MERGE_HEAD']);
  if (merged === undefined) return staged;
  const unlikeTheirs = new Set(changedSince(merged));
  return staged.filter((file) => unlikeTheirs.has(file));
}
