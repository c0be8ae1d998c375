import { homedir } from 'node:os';
import { join } from 'node:path';
import { unique } from '../../common/collections.js';
import { throughLinks, within, worktreeAt } from '../../git/worktree.js';
import { asText, type Payload } from '../../hook/event.js';
import { clientPid } from '../../hook/processes.js';
import { readState } from '../../hook/state.js';
import { claude } from './claude.js';
import type { CodingClient, Obstacle } from './client.js';

interface OwnPayload extends Partial<Payload> {
  parent_agent_id?: string;
}

/** GitHub Copilot CLI runs Claude Code's hooks and servers, so files of its own would double them. */
export const copilot: CodingClient = {
  name: 'copilot',
  signs: ['.github/copilot'],
  programs: ['copilot'],

  events: claude.events,
  tools: { edit: ['Edit', 'Write'], shell: ['Bash'], board: 'boardcast-' },
  hearsBeforeTool: true,
  translate(payload: OwnPayload) {
    const { agent_id, parent_agent_id, tool_input, hook_event_name = 'SubagentStart' } = payload;
    // `apply_patch` is called Edit too, and its input is the patch.
    const command = asText(tool_input);
    const usual = command
      ? { ...payload, tool_name: 'apply_patch', tool_input: { command } }
      : payload;
    if (!agent_id) return usual;
    // A subagent's start comes with no name, its stop twice, and its calls as a session's.
    const name = hook_event_name === 'Stop' ? '' : hook_event_name;
    return { ...usual, hook_event_name: name, session_id: sessionAbove(parent_agent_id) };
  },
  read: () => ({ startedIn: process.env.COPILOT_PROJECT_DIR || undefined }),
  // Of an exit code, its model would hear only the number.
  write({ refusal, context, warning }, { phase }) {
    if (refusal) return { json: { permissionDecision: 'deny', permissionDecisionReason: refusal } };
    const told = phase.endsWith('stop')
      ? { decision: 'block', reason: context }
      : { additionalContext: context };
    return { stderr: warning, json: context ? told : undefined };
  },

  server: claude.server,
  hooks: claude.hooks,
  headless: {
    words: ({ mayEdit, commands }) => [
      ...'copilot --no-ask-user --no-auto-update --additional-mcp-config @.mcp.json'.split(' '),
      ...['boardcast', ...(mayEdit ? ['write'] : [])].map((tool) => `--allow-tool=${tool}`),
      // It knows a command by its program or, for such as git and npm, by its first two words.
      ...unique(
        commands.flatMap((it) => [1, 2].map((count) => it.split(/\s+/, count).join(' '))),
      ).map((stem) => `--allow-tool=shell(${stem})`),
    ],
  },
  advice:
    'Trust the folder; until then its hooks do not run. Unattended, pass --allow-tool boardcast.',

  obstacles({ root }, read): Obstacle[] {
    const home = process.env.COPILOT_HOME || join(homedir(), '.copilot');
    const off = ['.github/copilot', '.claude']
      .flatMap((folder) =>
        ['settings.local.json', 'settings.json'].map((name) => join(root, folder, name)),
      )
      .concat(join(home, 'settings.json'))
      .find((file) => read(file, 'disableAllHooks'));
    if (off) return [[`${off} sets disableAllHooks`, 'Take that out.']];
    const trusted = (read(join(home, 'config.json'), 'trustedFolders') ?? []) as string[];
    return trusted.some((folder) => within(throughLinks(folder), root))
      ? []
      : [['the folder is not trusted yet', 'Start Copilot CLI there, and trust it.']];
  },
};

/** The parent may be a subagent too, and no event says whose. */
function sessionAbove(parent: string | undefined): string | undefined {
  const worktree = worktreeAt(process.env.COPILOT_PROJECT_DIR || process.cwd());
  const sessions = worktree ? readState(worktree).sessions : [];
  if (sessions.some(({ id }) => id === parent)) return parent;
  const client = clientPid();
  return sessions.findLast(({ id, pid }) => id && pid === client)?.id ?? parent;
}
