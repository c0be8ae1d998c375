// What each coding client enforces, and what keeps it from doing so.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { parse as parseToml } from 'smol-toml';
import { messageOf } from '../../protocol/errors.js';
import { clip, someOf } from '../../protocol/text.js';
import type { CodingClient, Obstacle, ReadSetting } from '../clients/client.js';
import { CLIENT_NAMES, clientsFoundAt } from '../clients/index.js';
import { type Worktree, worktreesOf } from '../../git/worktree.js';
import { wakingsOf } from '../../hook/identity.js';
import { type Wiring, withTextOf } from '../init/changes.js';
import { JsonDocument } from '../init/json-document.js';
import { hooksWiring, serverWiring } from '../init/wiring.js';
import { type Launcher, mainFile, canStart } from '../../hook/programs.js';
import { failure, type Finding, ok, warning } from './finding.js';
import { type Trial, TRIAL_SECONDS } from './guard-trial.js';

export async function checkClients(
  worktree: Worktree,
  others: Worktree[],
  trial: Trial | undefined,
): Promise<Finding[]> {
  const clients = clientsFoundAt(worktree.root);
  const findings: Finding[] = [];
  for (const client of clients) {
    try {
      findings.push(...(await checkClient(client, worktree, others, trial)));
    } catch (error) {
      findings.push(
        failure(`${client.name}: ${messageOf(error)}`, `Correct that. ${mendFor(client)}`),
      );
    }
  }
  const mend = `Run \`boardcast init --client NAME\`, with ${CLIENT_NAMES}.`;
  return clients.length > 0 ? findings : [warning('No coding agent was found to be wired', mend)];
}

async function checkClient(
  client: CodingClient,
  worktree: Worktree,
  others: Worktree[],
  trial: Trial | undefined,
): Promise<Finding[]> {
  const { name } = client;
  const server = wiredAt(worktree.root, serverWiring(client));
  const hooks = hooksOf(client, worktree);
  if (!server && !hooks) return [warning(`${name} is in use here, but not wired`, mendFor(client))];

  const findings = [checkServerEntry(client, server, others)];
  const unenforced = ([what, mend]: Obstacle, where = ''): Obstacle => [
    `${name}: edits are NOT stopped${where}, nor commits before they run: ${what}`,
    mend,
  ];
  const obstacle =
    (await obstacleTo(client, worktree)) ??
    (hooks && trial && tryHook(client, hooks, worktree, trial));
  if (obstacle) findings.push(failure(...unenforced(obstacle)));
  else if (hooks) {
    findings.push(checkHooks(client, hooks, trial !== undefined));
    if (trial && hooks.isCurrent) findings.push(checkNews(client, wakingsOf(worktree)));
  }
  for (const other of obstacle ? [] : others) {
    const theirs = await obstacleTo(client, other);
    if (theirs) findings.push(warning(...unenforced(theirs, ` in ${other.root}`)));
  }
  return findings;
}

function checkServerEntry(
  client: CodingClient,
  wired: Wired | undefined,
  others: Worktree[],
): Finding {
  const what = `${client.name}: ${client.server.file}`;
  if (!wired) return failure(`${what} is not wired`, mendFor(client));
  const missing = missingOf(wired.launcher);
  if (missing) return failure(`${what} runs ${missing}, which is not there`, mendFor(client));
  const lacking = others
    .map(({ root }) => root)
    .filter((root) => !wiredAt(root, serverWiring(client)));
  if (lacking.length === 0) return ok(`${what} is wired`);
  const mend = 'Commit it and merge it there, or run `boardcast init` there.';
  return warning(`${what} is not wired in ${someOf(lacking)}`, mend);
}

function checkHooks(client: CodingClient, { isCurrent }: Wired, wasTried: boolean): Finding {
  const { name, isUntried } = client;
  if (!isCurrent) {
    const what = 'its hooks are old or incomplete, so it may miss edits, commits or news';
    return warning(`${name}: ${what}`, mendFor(client));
  }
  if (!wasTried) return warning(`${name}: its hooks were not tried`, 'They need the server.');
  if (isUntried) {
    const what = `${name}: its hooks answer, but have never been tested with the client itself`;
    return warning(what, 'Have it edit a file that you have claimed, and see that it is refused.');
  }
  return ok(`${name}: it is briefed, and its edits and commits of a claimed file are refused`);
}

function checkNews(client: CodingClient, wakings: number): Finding {
  const { name, waking, isUntried } = client;
  const hears = `${name}: it ${isUntried ? 'should hear' : 'hears'} news after a tool call`;
  if (wakings === 0) return ok(`${hears}; waking is turned off`);
  const stops = `${hears} and before it stops`;
  if (!waking) return ok(`${stops}; it cannot be woken when idle`);
  const [program] = typeof waking === 'function' ? waking('', '') : [];
  if (program && !canStart(program)) {
    return warning(`${stops}, but is NOT woken when idle`, `Put \`${program}\` on the PATH.`);
  }
  return ok(`${stops}, and is woken when idle, up to ${wakings} times in a row`);
}

async function obstacleTo(client: CodingClient, worktree: Worktree): Promise<Obstacle | undefined> {
  const hooks = hooksOf(client, worktree);
  if (!hooks) {
    const where = client.hooks.isOfMainCheckout ? ' of the main checkout' : '';
    return [`${client.hooks.file}${where} has no hooks of Boardcast`, mendFor(client)];
  }
  const missing = missingOf(hooks.launcher);
  if (missing) return [`its hooks run ${missing}, which is not there`, mendFor(client)];
  return (await client.obstacles?.(worktree, readSetting))?.[0];
}

/** Announces an edit of the trial's file, as the client would. */
function tryHook(
  client: CodingClient,
  { launcher }: Wired,
  { root: cwd }: Worktree,
  { file, claim }: Trial,
): Obstacle | undefined {
  // A repository's own files don't get to choose the program that doctor runs.
  const [program, ...words] = launcher.length > 1 ? [process.execPath, mainFile()] : ['boardcast'];
  const input = JSON.stringify({
    hook_event_name: Object.keys(client.events).find(
      (name) => client.events[name] === 'before-tool',
    ),
    cwd,
    tool_name: client.tools.edit[0],
    tool_input: { file_path: join(cwd, file) },
  });
  const options = { cwd, input, encoding: 'utf8', timeout: TRIAL_SECONDS * 1_000 } as const;
  const { output } = spawnSync(program, [...words, 'hook', '--client', client.name], options);
  const said = output?.join('') ?? '';
  if (said.includes(claim)) return undefined;
  const mend = 'See that the `boardcast` on the PATH is this version, and uses the same server.';
  return [
    `its hook let a claimed file pass (${clip(said.trim(), 300) || 'it said nothing'})`,
    mend,
  ];
}

interface Wired {
  launcher: string[];
  /** Whether `init` would leave it as it is. */
  isCurrent: boolean;
}

function hooksOf(client: CodingClient, worktree: Worktree): Wired | undefined {
  const { file, localFile = file, isOfMainCheckout } = client.hooks;
  const { root } = (isOfMainCheckout && worktreesOf(worktree)[0]) || worktree;
  const found = [file, localFile].flatMap((each) => wiredAt(root, hooksWiring(client, each)) ?? []);
  return found.find(({ isCurrent }) => isCurrent) ?? found[0];
}

function wiredAt(root: string, wiring: Wiring): Wired | undefined {
  return withTextOf(join(root, wiring.file), (text) => {
    const launcher = wiring.launcherIn(text);
    return launcher && { launcher, isCurrent: wiring.add(text, launcher as Launcher) === text };
  });
}

function missingOf(launcher: string[]): string | undefined {
  return launcher.find((word, place) =>
    place === 0 ? !canStart(word) : isAbsolute(word) && !existsSync(word),
  );
}

export const readSetting: ReadSetting = (file, ...path) =>
  withTextOf(file, (text) => {
    const settings = file.endsWith('.toml') ? parseToml(text) : new JsonDocument(text).get([]);
    return path.reduce((value, key) => (value as Record<string, unknown> | null)?.[key], settings);
  });

function mendFor({ name }: CodingClient): string {
  return `Run \`boardcast init --client ${name}\`.`;
}
