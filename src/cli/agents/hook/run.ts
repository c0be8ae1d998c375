import { BoardcastClient } from '../../../client/client.js';
import { messageOf } from '../../../protocol/errors.js';
import type { ConnectionOptions } from '../../connection.js';
import { areKin, defaultIdentity, subagentName } from '../../identity.js';
import { note, print, printJson } from '../../output.js';
import { isStrict } from '../strictness.js';
import { claimForEdit, targetOf } from './edit.js';
import { type HookEvent, readEvent } from './event.js';

type Options = ConnectionOptions & { strict?: true };

/** Claude Code stops the tool call on this exit code, and shows standard error to the model. */
const BLOCK = 2;
const ANSWER_WITHIN_MS = 3_000;
const OWN_TOOLS = 'mcp__boardcast__';

/** An edit that may go ahead is passed in silence: to answer `allow` would skip the user's prompt. */
export async function runHook(options: Options = {}): Promise<void> {
  let event: HookEvent | undefined;
  try {
    event = await readEvent();
    if (event.hook_event_name !== 'PreToolUse') return await followSession(event, options);
    block(await objectionsTo(event, options));
  } catch (error) {
    const isEdit = (event?.hook_event_name ?? 'PreToolUse') === 'PreToolUse';
    if (isEdit && isStrict(options, event?.cwd)) {
      return block([
        `boardcast: blocked, because claims cannot be checked: ${messageOf(error)}`,
        'Ask the user to run `boardcast doctor`.',
      ]);
    }
    const warning = `boardcast: warning: claims are not being checked: ${messageOf(error)}`;
    note(warning);
    // Standard error of a hook that passes reaches only the debug log.
    await printJson({ systemMessage: warning });
  }
}

function block(lines: string[]): void {
  if (lines.length === 0) return;
  note(...lines);
  process.exitCode = BLOCK;
}

async function objectionsTo(event: HookEvent, options: Options): Promise<string[]> {
  if (event.tool_name?.startsWith(OWN_TOOLS)) return objectionsToName(event, options);
  const target = targetOf(event);
  if (!target) return [];
  return claimForEdit(clientAt(target.root, agentOf(event, options), options), target.file);
}

/**
 * The MCP server takes its name from where the session began. A subagent, or a session that has
 * moved to another worktree, would claim under that name and then be stopped by its own claim.
 */
function objectionsToName(event: HookEvent, options: Options): string[] {
  const agent = agentOf(event, options);
  const given = event.tool_input?.agent;
  const usual = options.agent ?? defaultIdentity(process.env.CLAUDE_PROJECT_DIR || event.cwd).agent;
  if (typeof given === 'string' ? areKin(given, agent) : usual === agent) return [];
  return [
    `boardcast: your edits are made as ${agent}. Pass "agent": ${JSON.stringify(agent)} in this call and every later one.`,
  ];
}

async function followSession(event: HookEvent, options: Options): Promise<void> {
  const { arrive, depart, leaveToParent, subagentBriefing } = await import('./session.js');
  const client = clientAt(event.cwd, agentOf(event, options), options);
  const { hook_event_name: hookEventName, reason = '' } = event;
  if (hookEventName === 'SessionStart') await print(await arrive(client));
  // After these two the same agent carries on, with the same files half edited.
  if (hookEventName === 'SessionEnd' && !['clear', 'resume'].includes(reason)) await depart(client);
  if (event.agent_id === undefined) return;
  if (hookEventName === 'SubagentStart') {
    const additionalContext = subagentBriefing(client);
    await printJson({ hookSpecificOutput: { hookEventName, additionalContext } });
  }
  if (hookEventName === 'SubagentStop') {
    await leaveToParent(client, agentOf({ ...event, agent_id: undefined }, options));
  }
}

function agentOf({ cwd, agent_id: subagent }: HookEvent, options: Options): string {
  const agent = options.agent ?? defaultIdentity(cwd).agent;
  return subagent ? subagentName(agent, subagent) : agent;
}

function clientAt(folder: string, agent: string, options: Options): BoardcastClient {
  const { url, token, project } = { ...defaultIdentity(folder), ...options };
  return new BoardcastClient({ url, token, project, agent, timeoutMs: ANSWER_WITHIN_MS });
}
