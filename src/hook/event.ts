// What a coding client tells its hook and is told, in terms that are the same for every client.
import { resolve } from 'node:path';
import type { Worktree } from '../git/worktree.js';

export type Phase =
  | 'start'
  | 'before-tool'
  | 'after-tool'
  | 'stop'
  | 'idle'
  | 'end'
  | 'subagent-start'
  | 'subagent-stop';

export type ToolCall =
  | { kind: 'edit'; paths: string[] }
  | { kind: 'shell'; line: string; cwd: string }
  | { kind: 'board'; agent: string | undefined };

export interface HookEvent {
  /** The client's own word for the phase. */
  name: string;
  phase: Phase;
  cwd: string;
  /** Where the session began, if it may have moved since. */
  startedIn?: string;
  session?: string;
  subagent?: string;
  /** At an end: the same client goes on, with another conversation. */
  isContinued?: boolean;
  /** At a stop: a hook has kept this turn going already. */
  isRepeated?: boolean;
  /** No answer to this event reaches the model. */
  isUnheard?: boolean;
  tool?: ToolCall;
}

/** What the core has to say. To pass a tool is to say nothing: `allow` would skip the user's prompt. */
export interface Reply {
  /** Stops the tool, and tells the model why. */
  refusal?: string;
  /** For the model. At a stop it keeps the model going. */
  context?: string;
  /** For the user. */
  warning?: string;
}

export interface HookOutput {
  exitCode?: number;
  stdout?: string;
  stderr?: string;
  json?: object;
}

/** An event as it arrives, as far as any client's is used. */
export interface Payload {
  hook_event_name: string;
  cwd?: string;
  session_id?: string;
  conversation_id?: string;
  agent_id?: string;
  reason?: string;
  status?: string;
  stop_hook_active?: boolean;
  workspace_roots?: string[];
  tool_name?: string;
  tool_input?: Record<string, unknown>;
}

export interface ToolNames {
  edit: string[];
  shell: string[];
  /** What the names of Boardcast's own tools begin with. */
  board?: string;
}

/** How one client speaks to its hook. */
export interface Adapter {
  name: string;
  events: Record<string, Phase>;
  tools: ToolNames;
  /** Whether the model hears a hook that lets a tool pass. If not, it is told after the tool. */
  hearsBeforeTool: boolean;
  /**
   * How `hook --wake` wakes an idle session: by its answer, where the client runs it in the
   * background, or else by a command.
   */
  waking?: 'answer' | ((session: string, text: string) => [program: string, ...words: string[]]);
  /** Whether this session would stand still until `hook --wake` ends. */
  awaitsWaiter?(): boolean;
  /** The flags that it gives `boardcast mcp`. Nothing if it is sent to a server over HTTP. */
  bridgeFlags?(worktree: Worktree | undefined): Promise<string[] | undefined>;
  /** Whatever it says differently from `eventOf`. */
  read?(payload: Payload, event: HookEvent): Partial<HookEvent>;
  write(reply: Reply, event: Pick<HookEvent, 'name' | 'phase'>): HookOutput;
}

export function asText(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

/** Nothing for an event that is of no concern. */
export function eventOf(client: Adapter, payload: Payload): HookEvent | undefined {
  const name = payload.hook_event_name;
  const phase = Object.hasOwn(client.events, name) ? client.events[name] : undefined;
  if (!phase) return undefined;
  const cwd = asText(payload.cwd) ?? asText(payload.workspace_roots?.[0]) ?? process.cwd();
  const event: HookEvent = {
    name,
    phase,
    cwd,
    session: asText(payload.session_id),
    subagent: asText(payload.agent_id),
    isContinued: payload.reason === 'clear' || payload.reason === 'resume',
    isRepeated: payload.stop_hook_active === true,
    tool: toolCallOf(client.tools, payload, cwd),
  };
  return { ...event, ...client.read?.(payload, event) };
}

/** A user may widen the matcher to a tool of their own, so any that names a file counts as an edit. */
function toolCallOf(tools: ToolNames, payload: Payload, cwd: string): ToolCall | undefined {
  const [name, input] = [asText(payload.tool_name) ?? '', payload.tool_input ?? {}];
  if (tools.board && name.startsWith(tools.board)) {
    return { kind: 'board', agent: asText(input.agent) };
  }
  if (tools.shell.includes(name)) {
    const folder = asText(input.dir_path ?? input.workdir ?? input.working_directory);
    return { kind: 'shell', line: asText(input.command) ?? '', cwd: resolve(cwd, folder ?? '.') };
  }
  const patch = name === 'apply_patch' && asText(input.command ?? input.patchText);
  if (patch) return { kind: 'edit', paths: patchedFiles(patch).map((file) => resolve(cwd, file)) };
  const named = input.file_path ?? input.notebook_path ?? input.filePath;
  const path = asText(named ?? (tools.edit.includes(name) && input.path));
  return path && !/read/i.test(name) ? { kind: 'edit', paths: [resolve(cwd, path)] } : undefined;
}

export function patchedFiles(patch: string): string[] {
  const headers = patch.matchAll(/^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$/gm);
  return [...headers].map(([, path = '']) => path.trim());
}

/** The answer that Claude Code defined, and that Codex and Gemini CLI took up. */
export const writeUsual: Adapter['write'] = ({ refusal, context, warning }, event) => {
  if (refusal) return { exitCode: 2, stderr: refusal };
  if (event.phase === 'idle') return context ? { exitCode: 2, stderr: context } : {};
  if (!context && !warning) return {};
  const forModel = event.phase.endsWith('stop')
    ? { decision: 'block', reason: context }
    : { hookSpecificOutput: { hookEventName: event.name, additionalContext: context } };
  // Standard error of a hook that passes reaches only a debug log.
  return { stderr: warning, json: { systemMessage: warning, ...(context && forModel) } };
};
