// An author's side of the queue.
import type { BoardcastClient, Landing } from '../client/index.js';
import { statusOf } from '../git/run.js';
import { commitNamed } from '../git/work.js';
import type { Worktree } from '../git/worktree.js';
import { withGit } from '../hook/git-calls.js';
import { asRefusal, BoardcastError, notFound } from '../protocol/errors.js';
import { isOpen } from '../domain/landings/landing.js';
import { watch } from './lock.js';
import { Main, NO_CHECK } from './main.js';

/** Queues the worktree's HEAD. If that is queued or has landed already, it gives that landing. */
export async function requestLanding(
  client: BoardcastClient,
  worktree: Worktree,
  { ticket }: { ticket?: string } = {},
): Promise<Landing> {
  await requireCheck(worktree);
  try {
    return (await withGit(client, worktree)('landings/request', { ticket })).landing;
  } catch (error) {
    const isOnMain = asRefusal(error).details?.field === 'commit';
    const earlier = isOnMain && (await earlierLanding(client, worktree));
    if (earlier) return earlier;
    throw error;
  }
}

/** An agent that has begun something else since must not take the old landing for that. */
async function earlierLanding(
  client: BoardcastClient,
  worktree: Worktree,
): Promise<Landing | undefined> {
  const commit = await commitNamed(worktree, 'HEAD');
  const [{ landings }, { tickets }, { dirty }] = await Promise.all([
    client.call('landings/list', { commit, newest: true }),
    client.call('tickets/list', { assignee: client.agent, status: 'doing', limit: 1 }),
    statusOf(worktree.root),
  ]);
  const own = landings.find(({ agent }) => agent === client.agent);
  const isIdle = tickets.length + dirty.length === 0;
  return own && (isOpen(own) || (own.state === 'landed' && isIdle)) ? own : undefined;
}

export async function requireCheck(worktree: Worktree): Promise<void> {
  const { settings } = await (await Main.of(worktree)).look({ fetch: false });
  if (!settings.check) throw new BoardcastError('invalid', NO_CHECK, { field: 'check' });
}

/** Resolves when the landing has ended. It waits out a server that is away. */
export async function outcomeOf(
  client: BoardcastClient,
  id: string,
  { signal, onChange }: { signal: AbortSignal; onChange?: (landing: Landing) => void },
): Promise<Landing> {
  const changed = await watch(client, signal);
  for (let seen = ''; ; await changed(/^landing\./)) {
    const how = { signal, retries: Infinity };
    const [landing] = (await client.call('landings/list', { landing: id }, how)).landings;
    if (!landing) throw notFound('landing', id);
    if (!isOpen(landing)) return landing;
    if (seen !== (seen = JSON.stringify(landing))) onChange?.(landing);
  }
}
