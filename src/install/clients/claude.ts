import { homedir } from 'node:os';
import { join } from 'node:path';
import { clientPid, wordsOf } from '../../hook/processes.js';
import { writeUsual } from '../../hook/event.js';
import type { CodingClient, Obstacle } from './client.js';

const SETTINGS = '.claude/settings.json';
const LOCAL_SETTINGS = '.claude/settings.local.json';
const WEEK_SECONDS = 7 * 24 * 3_600;

export const claude: CodingClient = {
  name: 'claude',
  signs: ['.claude', '.mcp.json', 'CLAUDE.md'],
  programs: ['claude'],

  events: {
    SessionStart: 'start',
    PreToolUse: 'before-tool',
    PostToolUse: 'after-tool',
    // A command that exits with an error may still have changed files.
    PostToolUseFailure: 'after-tool',
    Stop: 'stop',
    SubagentStart: 'subagent-start',
    SubagentStop: 'subagent-stop',
    SessionEnd: 'end',
  },
  tools: {
    edit: ['Edit', 'MultiEdit', 'Write', 'NotebookEdit'],
    shell: ['Bash'],
    board: 'mcp__boardcast__',
  },
  hearsBeforeTool: true,
  waking: 'answer',
  // `claude -p` runs a background hook in the foreground, unless it reads a stream of prompts.
  // So may any other client that reads these settings.
  awaitsWaiter: () =>
    process.env.CLAUDE_CODE_SESSION_ATTENDED !== '1' &&
    !/(^|\0)--input-format[\0=]stream-json(\0|$)/.test(wordsOf(clientPid()).join('\0')),
  read: () => ({ startedIn: process.env.CLAUDE_PROJECT_DIR || undefined }),
  write: (reply, event) =>
    event.phase === 'start' && reply.context ? { stdout: reply.context } : writeUsual(reply, event),

  server: { file: '.mcp.json' },
  hooks: {
    file: SETTINGS,
    localFile: LOCAL_SETTINGS,
    shape: 'groups',
    fields: { end: { timeout: 5 } },
    waiter: { asyncRewake: true, timeout: WEEK_SECONDS },
  },
  approvals: [
    { file: SETTINGS, path: ['enabledMcpjsonServers'], value: 'boardcast', isItem: true },
    { file: SETTINGS, path: ['permissions', 'allow'], value: 'mcp__boardcast', isItem: true },
    // The shared file's permissions count only in a folder that somebody has trusted by hand.
    { file: LOCAL_SETTINGS, path: ['permissions', 'allow'], value: 'mcp__boardcast', isItem: true },
  ],
  headless: {
    words: ({ mayEdit, commands, dollars }) => [
      ...'claude -p --allowedTools mcp__boardcast'.split(' '),
      ...commands.map((command) => `Bash(${command}:*)`),
      ...(mayEdit ? ['--permission-mode', 'acceptEdits'] : []),
      ...(dollars === undefined ? [] : ['--max-budget-usd', dollars.toFixed(4)]),
      ...'--output-format stream-json --verbose'.split(' '),
    ],
    read({ type, message, result, total_cost_usd: dollars }) {
      const { text, name, input = {} } = (type === 'assistant' && message?.content?.at(-1)) || {};
      const [detail = ''] = Object.values(input).filter((value) => typeof value === 'string');
      return { doing: result ?? text ?? (name && `${name} ${detail}`), dollars };
    },
    reportsCost: true,
  },
  obstacles({ root }, read): Obstacle[] {
    const user = join(process.env.CLAUDE_CONFIG_DIR || join(homedir(), '.claude'), 'settings.json');
    const files = [join(root, LOCAL_SETTINGS), join(root, SETTINGS), user];
    const deciding = files.find((file) => read(file, 'disableAllHooks') !== undefined);
    if (!deciding || !read(deciding, 'disableAllHooks')) return [];
    return [[`${deciding} sets disableAllHooks`, 'Take that out.']];
  },
};
