// What happens before and after a tool call.
import { unique } from '../common/collections.js';
import {
  type Branch,
  type Change,
  committedSince,
  conflictsOf,
  missingChanges,
  otherBranches,
} from '../git/branches.js';
import { stashesOf } from '../git/history.js';
import { mainBranch } from '../git/main-branch.js';
import { claimsOf, type HeldFile, showActivity } from './board.js';
import type { Checkout } from './checkout.js';
import { compare } from './compare.js';
import type { HookContext, Said } from './context.js';
import { isCommit, namedBy, reachOf, simulate, unstashedBy } from './effects.js';
import type { HookEvent, ToolCall } from './event.js';
import { namingOf, shortHash } from './identity.js';
import { noteWork, withNews } from './news.js';
import { isRunning } from './processes.js';
import { actAsOne, answersFor, bridgeName } from './sessions.js';
import { sharedFileOf } from './settings.js';
import { type Step, stepsOf } from './shell.js';
import { type Edit, readState, updateState } from './state.js';
import * as words from './words.js';
import { exceptHandedIn } from './work.js';

type Shell = Extract<ToolCall, { kind: 'shell' }>;

/** Of the files of one tool call, so many are compared with the other branches. */
const FILES_COMPARED = 20;

export async function beforeTool(context: HookContext): Promise<Said> {
  const { tool } = context.event;
  noteWork(context);
  if (tool?.kind === 'edit') return beforeEdit(context, tool.paths);
  if (tool?.kind === 'shell') return beforeShell(context, tool);
  return tool ? checkName(context, tool.agent) : {};
}

export async function afterTool(context: HookContext): Promise<Said> {
  noteWork(context);
  const { home, session, event } = context;
  // Work is recorded now, and not only at a stop, since an agent that dies has none. That takes as
  // long as all the rest of the hook, so an MCP server that runs does it instead.
  const isBridges = session?.bridge && isRunning(session.bridge) && !event.subagent;
  const before = !isBridges && home && sharedFileOf(home) && context.workMark;
  const lines = await withNews(context, followTool(context));
  const hasChanged = before && before !== context.workMark;
  await Promise.all([context.renewIfDue(), hasChanged && context.recordWork('edits')]);
  return { context: lines };
}

async function followTool(context: HookContext): Promise<string[]> {
  const { tool } = context.event;
  if (tool?.kind === 'edit') return afterEdit(context, tool.paths);
  return tool?.kind === 'shell' ? afterShell(context, tool) : [];
}

/** Whether an event announces an edit or a commit, which is stopped if it can't be checked. */
export async function changesFiles({ phase, tool }: HookEvent): Promise<boolean> {
  if (phase !== 'before-tool') return false;
  if (tool?.kind !== 'shell') return tool?.kind === 'edit';
  return (await stepsOf(tool.line, tool.cwd)).some((step) => isCommit(step) || isPatch(step));
}

async function beforeEdit(context: HookContext, paths: string[]): Promise<Said> {
  const lines: string[] = [];
  for (const [checkout, files] of context.filesAt(paths)) {
    const [missing, held] = await Promise.all([
      context.client.hearsBeforeTool ? findMissing(context, checkout, files) : [],
      checkout.beforeEdit(files),
      showActivity(checkout.client.call),
    ]);
    if (held.length > 0) return { refusal: words.editRefusal(held, context.agent) };
    lines.push(...warnOfMissing(context, checkout, missing));
  }
  return { context: lines };
}

async function afterEdit(context: HookContext, paths: string[]): Promise<string[]> {
  const lines: string[] = [];
  for (const [checkout, files] of context.filesAt(paths)) {
    const [missing] = await Promise.all([
      context.client.hearsBeforeTool ? [] : findMissing(context, checkout, files),
      checkout.reconcile({ when: 'after', among: files, sinceMs: 0, endsEdit: true }),
    ]);
    lines.push(...warnOfMissing(context, checkout, missing));
  }
  return lines;
}

async function beforeShell(context: HookContext, shell: Shell): Promise<Said> {
  const { agent } = context;
  const steps = await stepsOf(shell.line, shell.cwd);
  const checkouts = checkoutsOf(context, shell, steps);
  if (reachOf(steps) === 'nothing') return {};
  const isOthers = (edit: Edit): boolean => !answersFor(agent, edit.agent) && !edit.isRefused;
  const othersEdits = checkouts
    .flatMap(({ worktree }) => readState(worktree).edits)
    .filter(isOthers);
  const [{ committed, discarded }] = await Promise.all([
    simulate(steps, new Set(othersEdits.map(({ root }) => root))),
    // A process's first request is slow, so it is made while git works.
    steps.some(isCommit) && checkouts[0] && showActivity(checkouts[0].client.call),
  ]);

  const patched = steps.filter(isPatch).flatMap(({ writes }) => writes);
  for (const [checkout, files] of context.filesAt(patched)) {
    const held = await stillHeld(checkout, files);
    if (held.length > 0) return { refusal: words.editRefusal(held, agent) };
  }
  for (const [checkout, files] of context.filesAt(committed)) {
    const { client, worktree } = checkout;
    const held = await exceptHandedIn(client, worktree, await stillHeld(checkout, files));
    if (held.length > 0) return { refusal: words.commitRefusal(held, agent) };
  }
  const { isRemoved, isWritten } = namedBy(othersEdits.length > 0 ? steps : []);
  const stashes = await unstashedBy(steps, othersEdits);
  // A subagent may write to its parent's file, but not undo it.
  const victims = othersEdits.filter(({ root, file, absence, agent: owner }) => {
    const path = `${root}/${file}`;
    const isOverwritten = isWritten(path) && !actAsOne(owner, agent);
    return !absence && (discarded.has(path) || isRemoved(path) || isOverwritten);
  });
  const claimed = checkouts[0] ? await stillClaimed(checkouts[0], [...victims, ...stashes]) : [];
  if (claimed.length > 0) return { refusal: words.discardRefusal(claimed, agent) };

  for (const checkout of checkouts) {
    await checkout.beginCall(keyOf(context, shell), [...committed]);
  }
  return {};
}

async function stillHeld(checkout: Checkout, files: string[]): Promise<HeldFile[]> {
  const held = await checkout.heldAmong(files);
  return (await checkout.takeOver(held)) ? checkout.heldAmong(files) : held;
}

/** What an agent left when its claim ended is anybody's. With no board to say so, none is. */
async function stillClaimed(checkout: Checkout, edits: Edit[]): Promise<Edit[]> {
  const held = await checkout.heldAmong(edits.map(({ file }) => file)).catch(() => undefined);
  const files = held && new Set(held.map(({ file }) => file));
  return edits.filter(
    ({ file, agent }) => !files || files.has(file.normalize()) || actAsOne(agent, checkout.agent),
  );
}

async function afterShell(context: HookContext, shell: Shell): Promise<string[]> {
  const steps = await stepsOf(shell.line, shell.cwd);
  const reach = reachOf(steps);
  if (reach === 'nothing') return [];
  const key = keyOf(context, shell);
  const lines: string[] = [];
  for (const checkout of checkoutsOf(context, shell, steps)) {
    const { worktree, agent, client } = checkout;
    const isIt = (call: { key: string; root: string }): boolean =>
      call.key === key && call.root === worktree.root;
    const { calls, heads } = readState(worktree);
    const startedAtMs = calls.findLast(isIt)?.startedAtMs;
    const sinceMs = startedAtMs ?? context.session?.startedAtMs ?? 0;
    const among = reach === 'all' ? undefined : checkout.edits.map(({ file }) => file);
    const comparing = compare(worktree, agent, { when: 'after', among, sinceMs });
    // Begun at once where a commit is to be expected, since each takes as long as all else. What a
    // line of plain git commits was checked before it ran.
    const review = steps.some(isCommit)
      ? reviewCommits(context, checkout, among ? undefined : startedAtMs)
      : undefined;
    const [found, claims] = await Promise.all([
      comparing,
      // Asked while git works. Most commands change nothing, and then a failure doesn't matter.
      among ? undefined : claimsOf(client, agent).catch(() => undefined),
      showActivity(client.call),
    ]);
    const [held, missing] = await Promise.all([
      checkout.act(found, claims),
      // To start git holds this thread up, so the requests leave first.
      new Promise(setImmediate).then(() => findMissing(context, checkout, found.written)),
    ]);
    const undone = [...found.harmed, ...(await takenFromStashes(checkout))].filter(
      (edit) => edit.absence && !answersFor(agent, edit.agent),
    );
    const [before, { head }] = [heads[worktree.root], found.status];
    const hasMoved = head !== before && (review !== undefined || before !== undefined);
    const refused = new Set(held.map(({ file }) => file));
    const free = missing.filter(({ file }) => !refused.has(file));
    lines.push(
      ...words.undoneWork(undone),
      ...words.changedHeldFiles(checkout, held, found.status),
      ...warnOfMissing(context, checkout, free),
      ...(hasMoved ? await (review ?? reviewCommits(context, checkout, startedAtMs)) : []),
    );
    updateState(worktree, (state) => {
      state.heads[worktree.root] = head;
      for (const call of state.calls) if (isIt(call)) call.isOver = true;
    });
  }
  return lines;
}

/** All worktrees share one stash, so a command in one can take away the work of another. */
async function takenFromStashes(checkout: Checkout): Promise<Edit[]> {
  const { worktree } = checkout;
  const stashed = readState(worktree).edits.filter(
    ({ root, absence }) => absence === 'stashed' && root !== worktree.root,
  );
  const listed = stashed.length > 0 ? await stashesOf(worktree) : [];
  const gone = stashed.filter(({ stash }) => !listed.some(({ commit }) => commit === stash));
  return checkout.recheck('after', gone);
}

/** Codex's models also send their patches through the shell. */
function isPatch({ program }: Step): boolean {
  return program === 'apply_patch';
}

function keyOf(context: HookContext, { line }: Shell): string {
  return shortHash(context.keyOf(line));
}

function checkoutsOf(context: HookContext, { cwd }: Shell, steps: Step[]): Checkout[] {
  const places = unique([cwd, ...steps.flatMap((step) => [step.cwd, ...step.writes])]);
  return unique(places.flatMap((path) => context.checkoutAt(path) ?? []));
}

/**
 * The MCP server has one name at a time, and doesn't know who calls it. A subagent would claim under
 * that name, and so not stop the other subagents.
 */
function checkName({ agent, home, session, place }: HookContext, given: string | undefined): Said {
  const naming = namingOf(home, place.options);
  if (given === undefined ? bridgeName(home, naming, session) === agent : actAsOne(given, agent))
    return {};
  const advice = `Pass "agent": ${JSON.stringify(agent)} in this call and every later one.`;
  return { refusal: [`boardcast: your edits are made as ${agent}. ${advice}`] };
}

/** The session's start has said so if git can't tell which is main. */
async function branchesBeside({ worktree }: Checkout): Promise<Branch[]> {
  let { mainRefs } = readState(worktree);
  if (!mainRefs) {
    mainRefs = await mainBranch(worktree.root).then(
      ({ refs }) => refs,
      () => [],
    );
    updateState(worktree, (state) => (state.mainRefs = mainRefs));
  }
  return otherBranches(worktree, mainRefs);
}

/** A conversation hears of each change once. */
function topicOf(context: HookContext, { file, commit }: Change): string {
  return context.keyOf(`${commit} ${file}`);
}

/** A warning is a courtesy, so git's failure to give one stops nothing. */
async function findMissing(
  context: HookContext,
  checkout: Checkout,
  files: string[],
): Promise<Change[]> {
  if (files.length === 0) return [];
  const isKnown = (change: Change): boolean =>
    readState(checkout.worktree).told.includes(topicOf(context, change));
  const others = await branchesBeside(checkout);
  const searches = files
    .slice(0, FILES_COMPARED)
    .map((file) => missingChanges(checkout.worktree, others, file, isKnown).catch(() => []));
  return (await Promise.all(searches)).flat();
}

function warnOfMissing(context: HookContext, checkout: Checkout, missing: Change[]): string[] {
  const topics = missing.map((change) => topicOf(context, change));
  if (topics.length > 0) updateState(checkout.worktree, ({ told }) => told.push(...topics));
  return words.missingChanges(missing);
}

/** What the branch now conflicts with, and what a script has committed past the check before it. */
async function reviewCommits(
  { agent }: HookContext,
  checkout: Checkout,
  sinceMs: number | undefined,
): Promise<string[]> {
  const { worktree } = checkout;
  const others = await branchesBeside(checkout);
  const committed = sinceMs === undefined ? undefined : committedSince(worktree, others, sinceMs);
  const [conflicts, held = []] = await Promise.all([
    conflictsOf(worktree, others).catch(() => []),
    committed?.then((files) => checkout.heldAmong(unique(files))).catch(() => []),
  ]);
  return [...words.committedHeldFiles(held, agent), ...words.newConflicts(conflicts)];
}
