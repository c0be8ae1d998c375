import { shellWord } from '../../protocol/text.js';
import { JsonDocument, type JsonPath } from './json-document.js';
import { editJson, type Wiring } from './wiring.js';

/** Without a matcher, SessionStart also fires after a compaction. */
const MATCHERS: Record<string, string | undefined> = {
  SessionStart: undefined,
  PreToolUse: '^(Edit|MultiEdit|Write|NotebookEdit|mcp__boardcast__.*)$',
  SubagentStart: undefined,
  SubagentStop: undefined,
  SessionEnd: undefined,
};

const OWN_COMMAND = /^(boardcast|.*boardcast\.cjs'?) hook( .*)?$/;

interface Found {
  path: JsonPath;
  launcher: string;
  flags: string;
  isAlone: boolean;
}

export const CLAUDE_HOOKS: Wiring = {
  file: '.claude/settings.json',
  add: (text, launcher) =>
    editJson(text, (document) => {
      for (const [event, matcher] of Object.entries(MATCHERS)) {
        const found = ownHook(document, event);
        const command = `${launcher.map(shellWord).join(' ')} hook${found?.flags ?? ''}`;
        const end = ['hooks', event, listAt(document, ['hooks', event]).length];
        if (found) document.set([...found.path, 'command'], command);
        else document.set(end, { matcher, hooks: [{ type: 'command', command }] });
      }
    }),
  remove: (text) =>
    editJson(text, (document) => {
      for (const event of Object.keys(MATCHERS)) {
        for (let found; (found = ownHook(document, event));) {
          document.remove(found.isAlone ? found.path.slice(0, -2) : found.path);
        }
      }
    }),
  launcherIn(text) {
    const document = new JsonDocument(text);
    if (document.get(['disableAllHooks']) === true) throw new Error('sets disableAllHooks');
    const found = Object.keys(MATCHERS).map((event) => ownHook(document, event));
    if (found.includes(undefined)) return undefined;
    return found[0]?.launcher.match(/'[^']*'|\S+/g)?.map((word) => word.replaceAll("'", ''));
  },
};

function ownHook(document: JsonDocument, event: string): Found | undefined {
  for (const group of listAt(document, ['hooks', event]).keys()) {
    const handlers = listAt(document, ['hooks', event, group, 'hooks']);
    for (const index of handlers.keys()) {
      const path = ['hooks', event, group, 'hooks', index];
      const [, launcher, flags = ''] =
        OWN_COMMAND.exec(String(document.get([...path, 'command']))) ?? [];
      if (launcher) return { path, launcher, flags, isAlone: handlers.length === 1 };
    }
  }
  return undefined;
}

function listAt(document: JsonDocument, path: JsonPath): unknown[] {
  const value = document.get(path);
  return Array.isArray(value) ? value : [];
}
