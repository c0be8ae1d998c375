import { SHARED_SESSION } from '../../hook/sessions.js';
import { type CodingClient, environment } from './client.js';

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
    return { stderr: warning, json: { [field]: context } };
  },

  server: {
    file: '.cursor/mcp.json',
    flags: ['--cwd', '${workspaceFolder}'],
    fields: { type: 'stdio', env: environment((name) => `\${env:${name}}`) },
  },
  hooks: { file: '.cursor/hooks.json', shape: 'flat' },
  approvals: [
    {
      file: '.cursor/cli.json',
      path: ['permissions', 'allow'],
      value: 'Mcp(boardcast:*)',
      isItem: true,
    },
  ],
  advice: 'In the editor, turn on the boardcast server and allow its tools.',
};
