import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { throughLinks, within } from '../../git/worktree.js';
import { writeUsual } from '../../hook/event.js';
import { type CodingClient, environment, type Obstacle } from './client.js';

const SETTINGS = '.gemini/settings.json';

export const gemini: CodingClient = {
  name: 'gemini',
  signs: ['.gemini', 'GEMINI.md'],
  programs: ['gemini'],

  events: {
    SessionStart: 'start',
    BeforeTool: 'before-tool',
    AfterTool: 'after-tool',
    AfterAgent: 'stop',
    SessionEnd: 'end',
  },
  tools: { edit: ['replace', 'write_file'], shell: ['run_shell_command'], board: 'mcp_boardcast_' },
  hearsBeforeTool: false,
  // It shows an exit code of 2 as a failure of the hook.
  write: (reply, event) =>
    reply.refusal
      ? { json: { decision: 'deny', reason: reply.refusal } }
      : writeUsual(reply, event),

  server: {
    file: SETTINGS,
    fields: { env: environment((name) => `$${name}`) },
    approved: { trust: true },
  },
  hooks: { file: SETTINGS, shape: 'groups' },
  headless: {
    words: ({ mayEdit, commands, isTrusted }) => [
      'gemini',
      '--allowed-tools=mcp_boardcast_*',
      ...commands.map((command) => `--allowed-tools=run_shell_command(${command})`),
      ...(mayEdit ? ['--approval-mode', 'auto_edit'] : []),
      ...(isTrusted ? ['--skip-trust'] : []),
    ],
  },
  advice: "Trust each worktree's folder. Until then its hooks do not run.",

  obstacles({ root }, read): Obstacle[] {
    const home = join(process.env.GEMINI_CLI_HOME || homedir(), '.gemini');
    const user = join(home, 'settings.json');
    const hooks = (name: string): unknown[] =>
      [join(root, SETTINGS), user].flatMap((file) => read(file, 'hooksConfig', name) ?? []);
    if (
      hooks('enabled')[0] === false ||
      hooks('disabled').join().includes('hook --client gemini')
    ) {
      return [['`hooksConfig` turns its hooks off', 'Take that out of its settings.json.']];
    }

    const rules = process.env.GEMINI_CLI_TRUSTED_FOLDERS_PATH || join(home, 'trustedFolders.json');
    // The longest rule that covers the folder decides.
    const [, level = 'DO_NOT_TRUST'] =
      Object.entries((read(rules) ?? {}) as Record<string, string>)
        .sort(([one], [other]) => other.length - one.length)
        .find(([path, each]) =>
          within(throughLinks(each === 'TRUST_PARENT' ? dirname(path) : path), root),
        ) ?? [];
    const isTrusted =
      level !== 'DO_NOT_TRUST' ||
      process.env.GEMINI_CLI_TRUST_WORKSPACE === 'true' ||
      read(user, 'security', 'folderTrust', 'enabled') === false;
    return isTrusted
      ? []
      : [['the folder is not trusted yet', 'Start Gemini CLI there, and trust it.']];
  },
};
