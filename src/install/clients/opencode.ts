import type { CodingClient } from './client.js';

const SETTINGS = 'opencode.json';
const TOOLS = { edit: ['edit', 'multiedit', 'write', 'apply_patch'], shell: ['bash'] };

export const opencode: CodingClient = {
  name: 'opencode',
  signs: ['.opencode', SETTINGS, 'opencode.jsonc'],
  programs: ['opencode'],

  events: {
    start: 'start',
    before: 'before-tool',
    after: 'after-tool',
    stop: 'stop',
    idle: 'idle',
  },
  tools: TOOLS,
  hearsBeforeTool: false,
  waking: 'answer',
  read: ({ status }, { phase }) => ({ isUnheard: phase === 'stop' && status === 'single-turn' }),
  write: (reply) => ({ json: reply }),

  server: {
    file: SETTINGS,
    path: ['mcp', 'boardcast'],
    isCommandList: true,
    fields: { type: 'local' },
  },
  hooks: { file: '.opencode/plugins/boardcast.js', shape: plugin },
  approvals: [{ file: SETTINGS, path: ['permission', 'boardcast_*'], value: 'allow' }],
  // By itself it allows all inside the worktree, and its user's own rules hold.
  headless: {
    words: () => ['opencode', 'run', '--format', 'json'],
    // Or it adds this by itself, which would pass for the agent's work.
    settings: () => [
      { file: SETTINGS, path: ['$schema'], value: 'https://opencode.ai/config.json' },
    ],
    read: ({ part, error }) => ({
      doing: error?.data?.message ?? part?.text ?? part?.tool,
      dollars: part?.cost,
    }),
    reportsCost: true,
  },
};

/**
 * It has plugins in place of hooks. Its conversations share one MCP server, so they are one session.
 * That goes by the first one's id, and so has the same name when it is resumed.
 */
function plugin(command: string[]): string {
  return `// Written by \`boardcast init\`, which will overwrite any change.
import { execFile } from 'node:child_process';

const COMMAND = ${JSON.stringify(command)};
const TOOLS = ${JSON.stringify([...TOOLS.edit, ...TOOLS.shell])};
// \`opencode run\` ends with its turn, and would lose the news that it took then.
const status = process.argv.includes('run') ? 'single-turn' : undefined;

export const Boardcast = async ({ client, directory: cwd }) => {
  let session_id;
  const ask = (hook_event_name, tool_name, tool_input) =>
    new Promise((resolve) => {
      const event = { hook_event_name, session_id, cwd, status, tool_name, tool_input };
      execFile(COMMAND[0], COMMAND.slice(1), { cwd }, (error, answer) => resolve(error ? {} : JSON.parse(answer)))
        .stdin?.on('error', () => {})
        .end(JSON.stringify(event));
    });
  const briefings = {};
  return {
    'experimental.chat.system.transform': async ({ sessionID }, { system }) => {
      session_id ??= sessionID;
      const { context } = await (briefings[sessionID] ??= ask('start'));
      if (context) system.push(context);
      else delete briefings[sessionID];
    },
    'tool.execute.before': async ({ tool }, { args }) => {
      if (!TOOLS.includes(tool)) return;
      const { refusal } = await ask('before', tool, args);
      if (refusal) throw new Error(refusal);
    },
    'tool.execute.after': async ({ tool, args }, result) => {
      if (typeof result?.output !== 'string') return;
      const { context } = await ask('after', tool, args);
      if (context) result.output += \`\\n\\n\${context}\`;
    },
    event: async ({ event }) => {
      if (event.type !== 'session.idle') return;
      const path = { id: event.properties.sessionID };
      if ((await client.session.get({ path })).data?.parentID) return;
      const text = (await ask('stop')).context ?? (!status && (await ask('idle')).context);
      if (text) await client.session.promptAsync({ path, body: { parts: [{ type: 'text', text }] } });
    },
  };
};
`;
}
