import type { Command } from 'commander';
import type { Ticket } from '../client/index.js';
import { nameOf } from '../domain/tickets/ticket.js';
import { allConflicts, branchOf } from '../git/branches.js';
import { currentWorktree, type Worktree, worktreesOf } from '../git/worktree.js';
import { usualName } from '../hook/identity.js';
import { actAsOne } from '../hook/sessions.js';
import { readState } from '../hook/state.js';
import { messageOf } from '../protocol/errors.js';
import {
  allTickets,
  clientFor,
  type ConnectionOptions,
  JSON_OPTION,
  withConnectionOptions,
} from './connection.js';
import { EXIT } from './exit-codes.js';
import { note, print, printJson } from './output.js';

export function addConflictsCommand(program: Command): void {
  const command = program
    .command('conflicts')
    .description("List the worktrees' branches that would conflict in a merge, and in which files")
    .option(...JSON_OPTION);
  withConnectionOptions(command).action(listConflicts);
}

async function listConflicts(options: ConnectionOptions & { json?: true }): Promise<void> {
  const worktree = currentWorktree();
  const found = await allConflicts(worktree);
  const tickets = found.length > 0 ? await ticketsByBranch(worktree, options) : undefined;
  const ticketsOf = (branch: string): string[] => tickets?.get(branch) ?? [];
  const conflicts = found.map((conflict) => ({
    ...conflict,
    tickets: conflict.branches.map(ticketsOf),
  }));
  if (conflicts.length > 0) process.exitCode = EXIT.conflict;
  if (options.json) return printJson({ conflicts });
  const label = (branch: string): string =>
    ticketsOf(branch).length > 0 ? `${branch} (${ticketsOf(branch).join(', ')})` : branch;
  const lines = conflicts.flatMap(({ branches, files }) => [
    `${branches.map(label).join(' and ')} conflict in:`,
    ...files.map((file) => `  ${file}`),
  ]);
  await print(lines.length > 0 ? lines : ['No conflicts.']);
}

/** What the agents of each worktree have under way. Conflicts are git's word, and need no board. */
async function ticketsByBranch(
  worktree: Worktree,
  options: ConnectionOptions,
): Promise<Map<string, string[]>> {
  const begun: Ticket[] = [];
  try {
    for await (const ticket of allTickets(clientFor(options))) {
      if (ticket.status === 'doing' || ticket.status === 'review') begun.push(ticket);
    }
  } catch (error) {
    note(`boardcast: warning: the tickets are not named: ${messageOf(error)}`);
  }
  const { sessions } = readState(worktree);
  const entries = worktreesOf(worktree).map((each): [string, string[]] => {
    const locals = sessions.filter(({ roots }) => roots[0] === each.root).map(({ agent }) => agent);
    const isLocal = ({ assignee = '' }: Ticket): boolean =>
      [usualName(each), ...locals].some((name) => actAsOne(name, assignee));
    return [branchOf(each).name, begun.filter(isLocal).map(nameOf)];
  });
  return new Map(entries);
}
