// Calls from a program in a worktree. It fills in, and checks, what the server can't know: commits.
import type { BoardcastClient, Call, CallInput, Ticket } from '../client/index.js';
import { ignore } from '../common/log.js';
import { HASH, shortCommit } from '../domain/landings/landing.js';
import { branchName } from '../git/branches.js';
import {
  changedFiles,
  commitNamed,
  forkPoint,
  landedAs,
  landedOnAny,
  patchOf,
  subjectOf,
} from '../git/work.js';
import type { Worktree } from '../git/worktree.js';
import { invalid } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { OperationName, Output } from '../protocol/operations/index.js';
import type { Change } from '../protocol/rows.js';
import { clip, someOf } from '../protocol/text.js';
import { cloneName } from './identity.js';
import { isBoardOf, mainTips, recordLeavings, recordWork } from './work.js';

/** The board is told what git says before any of these, since their answers depend on it. */
const ABOUT_WORK =
  /^(tickets\/(take|update|list)|blackboard\/|reviews\/|landings\/|handovers\/publish|claims\/release)/;

/** As `withGit`, where the client's board is that of the worktree. Elsewhere git has nothing to say. */
export function callsIn(client: BoardcastClient, worktree: Worktree | undefined): Call {
  return worktree && isBoardOf(client, worktree) ? withGit(client, worktree) : client.call;
}

export function withGit(client: BoardcastClient, worktree: Worktree): Call {
  return async (name, given, options) => {
    const asked = given as { project?: string; agent?: string; status?: string; force?: boolean };
    const isOwnBoard = (asked.project ?? client.project) === client.project;
    if (!isOwnBoard || !ABOUT_WORK.test(name)) return client.call(name, given, options);
    const { agent = client.agent, status, force } = asked;
    const caller = { agent, call: client.call };
    // What isn't known doesn't pass. But a board can be read, and a ticket taken, without git.
    const isVital =
      name === 'landings/request' || (name === 'tickets/update' && status === 'done' && !force);
    const own = await (isVital
      ? recordWork({ agent, call: (each, input) => client.call(each, input, options) }, worktree)
      : recordWork(caller, worktree).catch(() => []));
    const filled = await FILLERS[name]?.(worktree, given as never, own);
    const answer = await client.call(name, { ...given, ...filled }, options);
    if (name !== 'tickets/take') return answer;

    const { buildsOn, ...taken } = answer as Output<'tickets/take'>;
    if (!taken.ticket) return answer;
    const ticket = await recordLeavings(caller, worktree, taken.ticket).catch(ignore);
    const warning = await lackOf(worktree, buildsOn).catch(ignore);
    return { ...taken, ...(ticket && { ticket }), ...(warning && { warning }) } as typeof answer;
  };
}

type Filler<Name extends OperationName> = (
  worktree: Worktree,
  given: CallInput<Name>,
  own: Ticket[],
) => Promise<Partial<CallInput<Name>>>;

const FILLERS: { [Name in OperationName]?: Filler<Name> } = {
  async 'landings/request'(worktree, given) {
    const commit = await requireCommit(worktree, given.commit ?? 'HEAD');
    const branch = given.branch ?? branchName(worktree) ?? 'HEAD';
    if (await landedOnAny(worktree, commit, await mainTips(worktree))) {
      throw invalid('commit', `main has all of ${shortCommit(commit)}; commit your work first`);
    }
    return {
      commit,
      branch,
      subject: clip(await subjectOf(worktree, commit), LIMITS.summaryCharacters) || undefined,
      clone: cloneName(worktree),
    };
  },

  async 'reviews/request'(worktree, given, own) {
    const named = own.find(({ id, key }) => [id, key].includes(given.ticket ?? ''));
    // Another's ticket has its commit on the board, and uncommitted work has none.
    if (given.commit === undefined && given.ticket !== undefined && !named?.work?.commit) return {};
    const commit =
      given.commit === undefined
        ? (named?.work?.commit ?? (await commitNamed(worktree, 'HEAD')))
        : await requireCommit(worktree, given.commit);
    if (commit === undefined) return {};
    const ticket = given.ticket ?? own.find(({ work }) => work?.commit === commit)?.id;
    const [tip] = await mainTips(worktree).catch(() => []);
    return { commit, ticket, change: given.change ?? (await changeOf(worktree, commit, tip)) };
  },

  // A reviewer in another clone may not have the commit, and still name it.
  'reviews/answer': async (worktree, { commit }) =>
    commit === undefined || HASH.test(commit)
      ? {}
      : { commit: await requireCommit(worktree, commit) },
};

async function requireCommit(worktree: Worktree, name: string): Promise<string> {
  const commit = await commitNamed(worktree, name);
  if (commit) return commit;
  throw invalid('commit', `there is no commit ${JSON.stringify(name)} in this clone`);
}

/** What a commit would bring to main, for a reviewer who has no git. */
export async function changeOf(
  worktree: Worktree,
  commit: string,
  tip: string | undefined,
): Promise<Change | undefined> {
  const fork = tip && (await forkPoint(worktree, commit, tip));
  // Of a commit that is on main already, its own change is shown.
  const base = fork?.startsWith(commit) ? await commitNamed(worktree, `${commit}^`) : fork;
  if (!base) return undefined;
  const [files, whole] = await Promise.all([
    changedFiles(worktree, base, commit),
    patchOf(worktree, base, commit),
  ]);
  let diff = whole.slice(0, LIMITS.diffBytes);
  while (Buffer.byteLength(JSON.stringify(diff)) > LIMITS.diffBytes) {
    diff = diff.slice(0, diff.length * 0.9);
  }
  const isCut = diff.length < whole.length || files.length > LIMITS.filesInReview || undefined;
  if (diff.length < whole.length) diff = diff.slice(0, diff.lastIndexOf('\n') + 1);
  return { files: files.slice(0, LIMITS.filesInReview), diff, isCut };
}

async function lackOf(
  worktree: Worktree,
  buildsOn: Output<'tickets/take'>['buildsOn'] = [],
): Promise<string | undefined> {
  const lacking: string[] = [];
  for (const { ticket, commit } of buildsOn) {
    if (!(await landedAs(worktree, commit, 'HEAD')))
      lacking.push(`${ticket} (${shortCommit(commit)})`);
  }
  if (lacking.length === 0) return undefined;
  return `This branch lacks the work of ${someOf(lacking)}, which the ticket depends on and which has landed. Merge or rebase on the main branch first.`;
}
