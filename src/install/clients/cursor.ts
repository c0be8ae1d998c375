import { join } from 'node:path';
import { SHARED_SESSION } from '../../hook/sessions.js';
import { type CodingClient, environment, type Obstacle, type Setting } from './client.js';

const PERMISSIONS = '.cursor/cli.json';

export const cursor: CodingClient = {
  name: 'cursor',
  signs: ['.cursor', '.cursorrules'],
  programs: ['cursor', 'cursor-agent'],
  isUntried: true,

  events: {
    sessionStart: 'start',
    preToolUse: 'before-tool',
    postToolUse: 'after-tool',
    postToolUseFailure: 'after-tool',
    stop: 'stop',
  },
  tools: { edit: ['Write', 'Delete'], shell: ['Shell'] },
  hearsBeforeTool: false,
  // The chats of a window share one MCP server, so they are one agent, which no chat's end ends.
  read: ({ status = 'completed', conversation_id }, { name, session }) => ({
    session: (session ?? conversation_id) && SHARED_SESSION,
    isUnheard: name === 'postToolUseFailure' || (name === 'stop' && status !== 'completed'),
  }),
  write({ refusal, context, warning }, { phase }) {
    if (refusal) {
      const json = { permission: 'deny', user_message: refusal, agent_message: refusal };
      return { exitCode: 2, stderr: refusal, json };
    }
    const field = phase === 'stop' ? 'followup_message' : 'additional_context';
    // Silence lets a tool pass, where an answer that lacks `permission` might stop it.
    return { stderr: warning, json: context ? { [field]: context } : undefined };
  },

  server: {
    file: '.cursor/mcp.json',
    flags: ['--cwd', '${workspaceFolder}'],
    fields: { type: 'stdio', env: environment((name) => `\${env:${name}}`) },
  },
  // It would drop a sixth follow-up in silence. The hook has a limit of its own, and tells of it.
  hooks: { file: '.cursor/hooks.json', shape: 'flat', fields: { stop: { loop_limit: null } } },
  approvals: [allowing('Mcp(boardcast:*)')],
  headless: {
    words: () => 'cursor-agent --print --trust --output-format stream-json'.split(' '),
    settings: ({ mayEdit, commands }) =>
      [
        'Mcp(boardcast:*)',
        ...(mayEdit ? ['Write(**)'] : []),
        ...commands.map((command) => `Shell(${command.replace(' ', ':')}*)`),
      ].map(allowing),
    read: ({ type, message, result }) => ({
      doing: result ?? (type === 'assistant' ? message?.content?.at(-1)?.text : undefined),
    }),
  },
  advice: 'In the editor, turn on the boardcast server and allow its tools.',

  obstacles({ root }, read): Obstacle[] {
    const permissions = read(join(root, PERMISSIONS), 'permissions') as object | undefined;
    if (!permissions || 'deny' in permissions) return [];
    const what = `its CLI won't start, since ${PERMISSIONS} has no \`deny\` list`;
    return [[what, 'Run `boardcast init --client cursor --approve`.']];
  },
};

function allowing(value: string): Setting {
  const path = ['permissions', 'allow'];
  return { file: PERMISSIONS, path, value, isItem: true, beside: { deny: [] } };
}
