import { BoardcastClient } from '../../client/client.js';
import { invalid, messageOf } from '../../protocol/errors.js';
import { areKin, defaultIdentity, type Identity, isStrict, subagentName } from '../identity.js';
import { claimForEdit, targetOf } from './edit.js';

/** What Claude Code sends, as far as it is used. */
export interface HookEvent {
  hook_event_name: string;
  cwd: string;
  agent_id?: string;
  reason?: string;
  tool_name?: string;
  tool_input?: { file_path?: unknown; notebook_path?: unknown; agent?: unknown };
}

export function parseEvent(text: string): HookEvent {
  let event: Partial<HookEvent> | null;
  try {
    event = JSON.parse(text.trim()) as typeof event;
  } catch (error) {
    throw invalid('standard input', `is not a hook event in JSON (${messageOf(error)})`);
  }
  if (typeof event?.hook_event_name !== 'string') throw invalid('hook_event_name', 'is required');
  const cwd = typeof event.cwd === 'string' ? event.cwd : process.cwd();
  return { ...event, hook_event_name: event.hook_event_name, cwd };
}

export type HookOptions = Partial<Omit<Identity, 'isStrict'>> & { strict?: true };

export interface HookOutput {
  exitCode?: number;
  stdout?: string[];
  stderr?: string[];
  json?: object;
}

/** Claude Code stops the tool call on this exit code, and shows standard error to the model. */
const BLOCK = 2;
const ANSWER_WITHIN_MS = 3_000;
const OWN_TOOLS = 'mcp__boardcast__';

/** An edit that may go ahead is passed in silence: to answer `allow` would skip the user's prompt. */
export async function answerHook(input: string, options: HookOptions): Promise<HookOutput> {
  let event: HookEvent | undefined;
  try {
    event = parseEvent(input);
    if (event.hook_event_name !== 'PreToolUse') return await followSession(event, options);
    return block(await objectionsTo(event, options));
  } catch (error) {
    const isEdit = (event?.hook_event_name ?? 'PreToolUse') === 'PreToolUse';
    if (isEdit && isStrict(options, event?.cwd)) {
      return block([
        `boardcast: blocked, because claims cannot be checked: ${messageOf(error)}`,
        'Ask the user to run `boardcast doctor`.',
      ]);
    }
    const warning = `boardcast: warning: claims are not being checked: ${messageOf(error)}`;
    // Standard error of a hook that passes reaches only the debug log.
    return { stderr: [warning], json: { systemMessage: warning } };
  }
}

function block(stderr: string[]): HookOutput {
  return stderr.length > 0 ? { exitCode: BLOCK, stderr } : {};
}

async function objectionsTo(event: HookEvent, options: HookOptions): Promise<string[]> {
  if (event.tool_name?.startsWith(OWN_TOOLS)) return objectionsToName(event, options);
  const target = targetOf(event);
  if (!target) return [];
  return claimForEdit(clientAt(target.root, agentOf(event, options), options), target.file);
}

/**
 * The MCP server takes its name from where the session began. A subagent, or a session that has
 * moved to another worktree, would claim under that name and then be stopped by its own claim.
 */
function objectionsToName(event: HookEvent, options: HookOptions): string[] {
  const agent = agentOf(event, options);
  const given = event.tool_input?.agent;
  const usual = options.agent ?? defaultIdentity(process.env.CLAUDE_PROJECT_DIR || event.cwd).agent;
  if (typeof given === 'string' ? areKin(given, agent) : usual === agent) return [];
  return [
    `boardcast: your edits are made as ${agent}. Pass "agent": ${JSON.stringify(agent)} in this call and every later one.`,
  ];
}

async function followSession(event: HookEvent, options: HookOptions): Promise<HookOutput> {
  const { arrive, depart, leaveToParent, subagentBriefing } = await import('./session.js');
  const client = clientAt(event.cwd, agentOf(event, options), options);
  const { hook_event_name: hookEventName, reason = '' } = event;
  if (hookEventName === 'SessionStart') return { stdout: await arrive(client) };
  // After these two the same agent carries on, with the same files half edited.
  if (hookEventName === 'SessionEnd' && !['clear', 'resume'].includes(reason)) await depart(client);
  if (event.agent_id === undefined) return {};
  if (hookEventName === 'SubagentStart') {
    const additionalContext = subagentBriefing(client);
    return { json: { hookSpecificOutput: { hookEventName, additionalContext } } };
  }
  if (hookEventName === 'SubagentStop') {
    await leaveToParent(client, agentOf({ ...event, agent_id: undefined }, options));
  }
  return {};
}

function agentOf({ cwd, agent_id: subagent }: HookEvent, options: HookOptions): string {
  const agent = options.agent ?? defaultIdentity(cwd).agent;
  return subagent ? subagentName(agent, subagent) : agent;
}

function clientAt(folder: string, agent: string, options: HookOptions): BoardcastClient {
  const { url, token, project } = { ...defaultIdentity(folder), ...options };
  return new BoardcastClient({ url, token, project, agent, timeoutMs: ANSWER_WITHIN_MS });
}
