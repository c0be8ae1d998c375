import { homedir } from 'node:os';
import { join } from 'node:path';
import { worktreesOf } from '../../git/worktree.js';
import { writeUsual } from '../../hook/event.js';
import { type CodingClient, type Obstacle, VARIABLES } from './client.js';

const HOOKS = '.codex/hooks.json';

interface Group {
  matcher?: string;
  hooks?: { command?: string; timeout?: number; statusMessage?: string }[];
}

export const codex: CodingClient = {
  name: 'codex',
  signs: ['.codex'],
  programs: ['codex'],

  events: {
    SessionStart: 'start',
    PreToolUse: 'before-tool',
    PostToolUse: 'after-tool',
    Stop: 'stop',
    SubagentStart: 'subagent-start',
    SubagentStop: 'subagent-stop',
    SessionEnd: 'end',
  },
  tools: { edit: ['apply_patch'], shell: ['Bash'], board: 'mcp__boardcast__' },
  hearsBeforeTool: true,
  waking: (session, text) => ['codex', 'queue', '--thread', session, '--message', text],
  write: writeUsual,

  server: {
    file: '.codex/config.toml',
    fields: { env_vars: VARIABLES },
    approved: { default_tools_approval_mode: 'approve' },
  },
  hooks: { file: HOOKS, shape: 'groups', isOfMainCheckout: true, fields: { end: { timeout: 3 } } },
  headless: {
    // As settings, since it refuses a flag that the user gives again. The server is named in full:
    // the project's own file counts only once it is trusted.
    words: ({ mayEdit, launcher: [command, ...words] }) => [
      'codex',
      'exec',
      ...Object.entries({
        sandbox_mode: mayEdit ? 'workspace-write' : 'read-only',
        'mcp_servers.boardcast.command': command,
        'mcp_servers.boardcast.args': [...words, 'mcp', '--tools', 'core'],
        'mcp_servers.boardcast.env_vars': VARIABLES,
        'mcp_servers.boardcast.default_tools_approval_mode': 'approve',
        'mcp_servers.boardcast.required': true,
      }).flatMap(([key, value]) => ['-c', `${key}=${JSON.stringify(value)}`]),
    ],
  },
  advice: 'Trust the project, and then its hooks with /hooks. Until then they do not run.',

  async obstacles(worktree, read): Promise<Obstacle[]> {
    const { root: main } = worktreesOf(worktree)[0] ?? worktree;
    const config = join(process.env.CODEX_HOME || join(homedir(), '.codex'), 'config.toml');
    const trustOf = (root: string): unknown => read(config, 'projects', root, 'trust_level');
    if ((trustOf(worktree.root) ?? trustOf(main)) !== 'trusted') {
      return [['the project is not trusted yet', `Start Codex in ${main}, and trust it.`]];
    }
    const isOn = (file: string): unknown => read(file, 'features', 'hooks');
    if ((isOn(join(worktree.root, '.codex/config.toml')) ?? isOn(config)) === false) {
      return [['`features.hooks` is false', 'Take that out of its config.toml.']];
    }

    const file = join(main, HOOKS);
    for (const [key, hash] of await fingerprints(read(file, 'hooks') as Record<string, Group[]>)) {
      const setting = (name: string): unknown =>
        read(config, 'hooks', 'state', `${file}:${key}`, name);
      if (setting('trusted_hash') !== hash || setting('enabled') === false) {
        const what = 'its hooks are not trusted yet, have changed since, or are turned off';
        return [[what, 'Start Codex, and trust them with /hooks.']];
      }
    }
    return [];
  },
};

/** Codex trusts each handler by its place in the file, and by a hash of it with sorted keys. */
async function fingerprints(events: Record<string, Group[]>): Promise<[string, string][]> {
  const { createHash } = await import('node:crypto');
  return Object.entries(events).flatMap(([event, groups]) => {
    const name = event.replace(/\B[A-Z]/g, '_$&').toLowerCase();
    const usualSeconds = event === 'SessionEnd' ? 1 : 600;
    return groups.flatMap(({ matcher, hooks = [] }, group) =>
      hooks.flatMap(
        ({ command, statusMessage, timeout = usualSeconds }, index): [string, string][] => {
          if (!command?.includes(' hook --client codex')) return [];
          const handler = { async: false, command, statusMessage, timeout, type: 'command' };
          const text = JSON.stringify({ event_name: name, hooks: [handler], matcher });
          const hash = createHash('sha256').update(text).digest('hex');
          return [[`${name}:${group}:${index}`, `sha256:${hash}`]];
        },
      ),
    );
  });
}
