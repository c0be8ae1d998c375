import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { canStart } from '../launcher.js';
import { CLAUDE_HOOKS } from './claude-hooks.js';
import { codexConfig } from './codex-config.js';
import { mcpJson, type Wiring } from './wiring.js';

interface Client {
  /** Files and folders that show a repository is used with it. */
  signs: string[];
  programs: string[];
  wirings: Wiring[];
}

/** Claude Code hands a server its whole environment. The others must be told what to pass on. */
const VARIABLES = ['AGENT', 'PROJECT', 'URL', 'TOKEN', 'DATA'].map((name) => `BOARDCAST_${name}`);

/** Not BOARDCAST_DATA, where a reference that is passed on unexpanded would name a folder. */
function environment(reference: (name: string) => string): object {
  const names = VARIABLES.filter((name) => name !== 'BOARDCAST_DATA');
  return { env: Object.fromEntries(names.map((name) => [name, reference(name)])) };
}

export const CLIENTS = {
  claude: {
    signs: ['.claude', '.mcp.json', 'CLAUDE.md'],
    programs: ['claude'],
    wirings: [mcpJson('.mcp.json', [], {}), CLAUDE_HOOKS],
  },
  codex: { signs: ['.codex'], programs: ['codex'], wirings: [codexConfig(VARIABLES)] },
  cursor: {
    signs: ['.cursor', '.cursorrules'],
    programs: ['cursor', 'cursor-agent'],
    wirings: [
      mcpJson('.cursor/mcp.json', ['--cwd', '${workspaceFolder}'], {
        type: 'stdio',
        ...environment((name) => `\${env:${name}}`),
      }),
    ],
  },
  gemini: {
    signs: ['.gemini', 'GEMINI.md'],
    programs: ['gemini'],
    wirings: [
      mcpJson(
        '.gemini/settings.json',
        [],
        environment((name) => `$${name}`),
      ),
    ],
  },
} satisfies Record<string, Client>;

export type ClientName = keyof typeof CLIENTS;

export const CLIENT_NAMES = Object.keys(CLIENTS) as ClientName[];

export function clientsFoundAt(root: string): ClientName[] {
  return CLIENT_NAMES.filter((name) => {
    const { signs, programs } = CLIENTS[name];
    return signs.some((sign) => existsSync(join(root, sign))) || programs.some(canStart);
  });
}
