import { resolve } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { BoardcastClient, type Ticket } from '../client/index.js';
import { counted } from '../common/wording.js';
import { type Access, insisting, pageLink, secure } from '../crew/access.js';
import { Crew } from '../crew/crew.js';
import { planOf } from '../crew/plan.js';
import { type Program, Runner } from '../crew/runner.js';
import { queueLock } from '../domain/landings/landing.js';
import { labelsOf, nameOf } from '../domain/tickets/ticket.js';
import { currentWorktree, type Worktree } from '../git/worktree.js';
import { boardOf, cloneName } from '../hook/identity.js';
import { LocalServer } from '../hook/local-server.js';
import type { LandSettings } from '../hook/settings.js';
import type { CodingClient, Obstacle } from '../install/clients/client.js';
import { CLIENT_NAMES } from '../install/clients/index.js';
import { readSetting } from '../install/doctor/clients.js';
import { runShell } from '../land/command.js';
import { Main, NO_CHECK } from '../land/main.js';
import { worktreesFolder } from '../land/workspace.js';
import { BoardcastError, invalid } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { codingClient } from './agents.js';
import {
  allTickets,
  clientFor,
  type ConnectionOptions,
  withConnectionOptions,
} from './connection.js';
import { Display } from './crew-display.js';
import { EXIT } from './exit-codes.js';
import { abortAfter, dataOption, durationMs, wholeNumber } from './flags.js';
import { note, print } from './output.js';
import { reportLines, reportOf } from './report.js';
import { indented, table } from './table.js';

interface Flags extends ConnectionOptions {
  agents: number;
  client?: CodingClient;
  command?: string;
  attempts: number;
  timeout: number;
  stall: number;
  backoff: number;
  review: boolean;
  label?: string;
  maxRuns?: number;
  maxTime?: number;
  maxCost?: number;
  stay?: true;
  push?: true;
  dryRun?: true;
  data: string;
}

const MOST_AGENTS = 200;
/** Its agents have ended long before. What is left waits for a server that is away. */
const STOP_WITHIN_MS = 20_000;

const HELP = `
Each ready ticket gets a worktree and a branch from the tip of main, and an agent. What that leaves is
committed, and lands if the check passes: \`boardcast init --check COMMAND\` sets it.

A client may edit its worktree, call the board's tools, read git and run the check. Allow it more after --:
  boardcast crew --client claude -- --allowedTools 'Bash(npm:*)' --model opus

A --command is run by \`sh -c\` in the worktree, with the prompt on standard input. It finds the ticket in
BOARDCAST_TICKET, its ports in BOARDCAST_PORTS and, when it is to review, the review in BOARDCAST_REVIEW.

Exits with 0 if all is done, and with 3 if something is left.`;

export function addCrewCommand(program: Command): void {
  const time = (flags: string, description: string, usual: string): Option =>
    new Option(flags, description).argParser(aboveZero).default(durationMs(usual), usual);
  const command = program
    .command('crew')
    .description('Work the backlog with several agents, and land their work on main')
    .argument('[words...]', 'After --, more words for the client')
    .option('--agents <count>', 'How many work at once', wholeNumber(1, MOST_AGENTS), 2)
    .option('--client <name>', CLIENT_NAMES, codingClient)
    .addOption(new Option('--command <line>', 'Any other program').conflicts('client'))
    .option('--label <label>', 'Only the tickets with this label')
    .option('--attempts <count>', 'Failures before a ticket goes on hold', wholeNumber(1), 3)
    .addOption(time('--timeout <time>', 'For one run of an agent', '1h'))
    .addOption(
      time('--stall <time>', 'End one with no output, edit or computing for so long', '10m'),
    )
    .addOption(time('--backoff <time>', 'The wait after a first failure; it doubles', '2s'))
    .option('--no-review', 'Keep approvals for people')
    .option('--max-runs <count>', 'Start no more agents than this, in all', wholeNumber(1))
    .option('--max-time <time>', 'Then stop, as Ctrl-C does', aboveZero)
    .option('--max-cost <dollars>', 'Stop the agents when they have reported this much', dollars)
    .option('--stay', 'When nothing more can be done, wait for new tickets')
    .option('--push', "Start only if work lands on the remote's main, as `init --push` sets")
    .option('--dry-run', 'Show what would run, and in what order')
    .addOption(dataOption())
    .addHelpText('after', HELP);
  withConnectionOptions(command).action(workBacklog);
}

function aboveZero(text: string): number {
  if (durationMs(text) > 0) return durationMs(text);
  throw new InvalidArgumentError('It must be more than 0.');
}

function dollars(text: string): number {
  if (Number(text.replace(/^\$/, '')) > 0) return Number(text.replace(/^\$/, ''));
  throw new InvalidArgumentError('Give an amount, such as 20 or 2.50.');
}

async function workBacklog(words: string[], flags: Flags): Promise<void> {
  const clone = currentWorktree();
  const [client, main] = [clientFor(flags), await Main.of(clone)];
  const [obstacle] = (await flags.client?.obstacles?.(clone, readSetting)) ?? [];
  const program = await programOf(flags, words, obstacle);
  const { settings } = await main.look();
  if (!settings.check) throw new BoardcastError('invalid', NO_CHECK);
  const { url, project } = client;
  const access = { url, project, token: boardOf(clone, flags).token };
  if (flags.dryRun) return showPlan(client, flags, settings, new Runner(program, access));

  const server = new LocalServer(url, clone, resolve(flags.data));
  await server.noteStore();
  note(...(await secure(access, server.folder)));
  await requireOneMain(client, clone, settings, flags);
  await greet(flags, access, clone, server, obstacle);

  const display = new Display(process.stdout);
  const say = (line: string): void => display.say(line);
  const crew = new Crew({
    ...flags,
    clone,
    main,
    access: insisting(access),
    program,
    server: server.folder ? server : undefined,
    backoffMs: flags.backoff,
    reviews: flags.review,
    signal: stopSignal(flags.maxTime, say),
    say,
  });
  const sinceMs = Date.now();
  display.follow(crew);
  await crew.run().finally(() => display.close());

  await server.reach(new BoardcastClient(insisting(access)), 0);
  const report = await reportOf(client, sinceMs);
  const spent = crew.runner.dollars > 0 ? `, which cost $${crew.runner.dollars.toFixed(2)}` : '';
  await print(['', ...reportLines(report), `${counted(crew.runs, 'run')}${spent}.`]);
  const isWanted = (ticket: Ticket): boolean =>
    flags.label === undefined || labelsOf(ticket).includes(flags.label);
  if (report.left.some(isWanted)) process.exitCode = EXIT.conflict;
}

async function programOf(
  { client, command, timeout, stall, maxCost }: Flags,
  words: string[],
  obstacle: Obstacle | undefined,
): Promise<Program> {
  if (!client && !command?.trim()) {
    throw invalid('--client', `name one of ${CLIENT_NAMES}, or give a --command`);
  }
  if (command && words.length > 0) throw invalid('--command', 'takes one line; put it in quotes');
  if (maxCost !== undefined && !client?.headless.reportsCost) {
    const who = client?.name ?? 'a --command';
    throw invalid('--max-cost', `${who} reports no spending; use --max-runs or --max-time`);
  }
  // It can't be tried, as a client is: it may do anything.
  const syntax = command && (await runShell('sh -n', { cwd: '/', input: command }));
  if (syntax && syntax.exitCode !== 0) throw invalid('--command', syntax.output);
  const bounds = { timeoutMs: timeout, stallMs: stall, budget: maxCost };
  return { client, command, words, isTrusted: !obstacle, ...bounds };
}

/** A ticket would be done on the board, and its dependents would start on a main that lacks it. */
async function requireOneMain(
  { call }: BoardcastClient,
  clone: Worktree,
  { push }: LandSettings,
  flags: Flags,
): Promise<void> {
  if (push) return;
  const mend = 'run `boardcast init --push`, and commit and push that';
  if (flags.push) throw invalid('--push', `work lands on this clone's own main; ${mend}`);
  const { claims } = await call('claims/list', { limit: LIMITS.pageRows });
  const isAnothers = (lock: string): boolean =>
    lock.startsWith(queueLock('')) && lock !== queueLock(cloneName(clone));
  const other = claims.find(({ locks }) => locks.some(isAnothers));
  if (!other) return;
  const message = `${other.agent} lands this board's work in another clone; to share it, ${mend}`;
  throw new BoardcastError('invalid', message);
}

function greet(
  { agents, client }: Flags,
  access: Access,
  clone: Worktree,
  server: LocalServer,
  obstacle: Obstacle | undefined,
): Promise<void> {
  if (obstacle) note(`${client?.name}'s hooks will not run, since ${obstacle[0]}. ${obstacle[1]}`);
  return print([
    `A crew of ${agents} works ${access.project}. Ctrl-C stops it, and keeps all work.`,
    `  The board: ${pageLink(access, server.folder)}`,
    `  Worktrees and logs: ${worktreesFolder(clone)}`,
    '',
  ]);
}

function stopSignal(maxTimeMs: number | undefined, say: (line: string) => void): AbortSignal {
  const stop = new AbortController();
  const stopFor = (why: string): void => {
    // The next crew in this clone gives back what this one could not.
    if (stop.signal.aborted) process.exit(EXIT.conflict);
    say(`${why}Stopping the agents; their work is kept.`);
    stop.abort();
    setTimeout(() => process.exit(EXIT.conflict), STOP_WITHIN_MS).unref();
  };
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => stopFor(''));
  if (maxTimeMs) abortAfter(maxTimeMs).onabort = () => stopFor('The time is up. ');
  return stop.signal;
}

async function showPlan(
  client: BoardcastClient,
  flags: Flags,
  settings: LandSettings,
  runner: Runner,
): Promise<void> {
  const tickets: Ticket[] = [];
  for await (const ticket of allTickets(client)) tickets.push(ticket);
  const { rounds, later, left } = planOf(tickets, {
    ...flags,
    client: flags.client?.name ?? 'agent',
  });
  const order = table(
    rounds.flatMap((round, index) => round.map((ticket) => ({ ticket, round: index + 1 }))),
    {
      round: ({ round }) => round,
      ticket: ({ ticket }) => nameOf(ticket),
      title: ({ ticket }) => ticket.title,
    },
  );
  const leftOut = left.map(({ ticket, why }) => `${nameOf(ticket)}: ${why}`);
  await print([
    ...(settings.setup ? [`Setup: ${settings.setup}`] : []),
    `Agent: ${runner.commandLine(settings)}`,
    `Check: ${settings.check}`,
    '',
    ...(order.length > 0 ? order : ['No ticket is ready.']),
    ...(later > 0 ? [`… and ${later} more`] : []),
    ...(left.length > 0 ? ['', `Would not run (${left.length})`, ...indented(leftOut)] : []),
    '',
    'Nothing was started.',
  ]);
}
