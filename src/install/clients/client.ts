// What the core needs to know of a coding client. Each client's adapter is one `CodingClient`: how it
// speaks to a hook, where it is wired, and what may keep its hooks from running.
import { resolve } from 'node:path';
import type { Worktree } from '../../git/worktree.js';
import type { JsonPath } from '../init/json-document.js';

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

/** A value in a JSON file. With `isItem` it is one item of the list at that path. */
export interface Setting {
  file: string;
  path: JsonPath;
  value: unknown;
  isItem?: true;
}

/** A file's settings, whether JSON or TOML, or one of them. Nothing if there is no such file. */
export type ReadSetting = (file: string, ...path: JsonPath) => unknown;

export interface CodingClient {
  name: string;
  /** Files and folders that show a repository is used with it. */
  signs: string[];
  programs: string[];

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
  /** Whatever it says differently from `eventOf`. */
  read?(payload: Payload, event: HookEvent): Partial<HookEvent>;
  write(reply: Reply, event: Pick<HookEvent, 'name' | 'phase'>): HookOutput;

  server: {
    file: string;
    /** For a JSON file: where the entry goes, and whether its `command` is a list of all its words. */
    path?: JsonPath;
    isCommandList?: true;
    flags?: string[];
    /** The other fields of a new entry, those that an old one gains too, and those of an approved one. */
    fields?: object;
    upgrade?: object;
    approved?: object;
  };
  hooks: {
    file: string;
    /** One that is meant to stay out of git. */
    localFile?: string;
    /** Handlers in groups under a matcher, each with its own, or a program's source. */
    shape: 'groups' | 'flat' | ((command: string[]) => string);
    /** It reads the main checkout's file in every worktree. */
    isOfMainCheckout?: true;
    /** For the hook at a session's end, which by default has too little for a busy machine. */
    endTimeout?: number;
    /** The fields of the handler that runs `hook --wake` at each stop. */
    waiter?: object;
  };
  /** What lets its model call the tools without asking, beside `server.approved`. */
  approvals?: Setting[];
  /** What the user must still do in the client. */
  advice?: string;
  /** Why its hooks will not run in a worktree, each with its remedy. */
  obstacles?(worktree: Worktree, read: ReadSetting): Promise<Obstacle[]> | Obstacle[];
  /** It was written from the client's documentation, and has never met the client. */
  isUntried?: true;
}

export type Obstacle = [what: string, mend: string];

/** The variables that a client must be told to pass on to a server. */
export const VARIABLES = ['AGENT', 'PROJECT', 'URL', 'TOKEN', 'DATA'].map(
  (name) => `BOARDCAST_${name}`,
);

/** Not BOARDCAST_DATA, where a reference that is passed on unexpanded would name a folder. */
export function environment(reference: (name: string) => string): object {
  const names = VARIABLES.filter((name) => name !== 'BOARDCAST_DATA');
  return Object.fromEntries(names.map((name) => [name, reference(name)]));
}

export function asText(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

/** Nothing for an event that is of no concern. */
export function eventOf(client: CodingClient, payload: Payload): HookEvent | undefined {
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
  if (patch) return editByPatch(patch, cwd);
  const named = input.file_path ?? input.notebook_path ?? input.filePath;
  const path = asText(named ?? (tools.edit.includes(name) && input.path));
  return path && !/read/i.test(name) ? { kind: 'edit', paths: [resolve(cwd, path)] } : undefined;
}

export function editByPatch(patch: string, cwd: string): ToolCall {
  const headers = patch.matchAll(/^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$/gm);
  return { kind: 'edit', paths: [...headers].map(([, path = '']) => resolve(cwd, path.trim())) };
}

/** The answer that Claude Code defined, and that Codex and Gemini CLI took up. */
export const writeUsual: CodingClient['write'] = ({ refusal, context, warning }, event) => {
  if (refusal) return { exitCode: 2, stderr: refusal };
  if (event.phase === 'idle') return context ? { exitCode: 2, stderr: context } : {};
  if (!context && !warning) return {};
  const forModel = event.phase.endsWith('stop')
    ? { decision: 'block', reason: context }
    : { hookSpecificOutput: { hookEventName: event.name, additionalContext: context } };
  // Standard error of a hook that passes reaches only a debug log.
  return { stderr: warning, json: { systemMessage: warning, ...(context && forModel) } };
};
