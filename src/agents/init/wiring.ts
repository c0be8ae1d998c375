import type { Launcher } from '../launcher.js';
import { JsonDocument } from './json-document.js';

/** What Boardcast adds to one file, as pure functions of its text. An empty text is no file. */
export interface Wiring {
  /** From the top of the worktree. */
  file: string;
  add(text: string, launcher: Launcher): string;
  remove(text: string): string;
  /** The command that the file has a client run, if it is wired. */
  launcherIn(text: string): string[] | undefined;
}

export function editJson(text: string, edit: (document: JsonDocument) => void): string {
  const document = new JsonDocument(text);
  const before = document.text;
  edit(document);
  if (document.text === before) return text;
  return document.isEmpty ? '' : document.text;
}

/** Splits a server's `command` and `args` at `mcp`: the flags after it may be the user's own. */
export function serverWords(entry: unknown): { launcher: string[]; flags: string[] } | undefined {
  const { command, args } = (entry ?? {}) as { command?: unknown; args?: unknown };
  if (typeof command !== 'string' || !Array.isArray(args) || !args.includes('mcp'))
    return undefined;
  const at = args.indexOf('mcp');
  const words = args.map(String);
  return { launcher: [command, ...words.slice(0, at)], flags: words.slice(at + 1) };
}

/** The entry under `mcpServers`. One that the user has pointed at the HTTP endpoint is left alone. */
export function mcpJson(file: string, usualFlags: string[], extras: object): Wiring {
  const path = ['mcpServers', 'boardcast'];
  return {
    file,
    add: (text, [command, ...before]) =>
      editJson(text, (document) => {
        const entry = document.get(path);
        const words = serverWords(entry);
        const args = [...before, 'mcp', ...(words?.flags ?? usualFlags)];
        if (!entry) document.set(path, { command, args, ...extras });
        else if (words) {
          document.set([...path, 'command'], command);
          document.set([...path, 'args'], args);
        }
      }),
    remove: (text) => editJson(text, (document) => document.remove(path)),
    launcherIn(text) {
      const entry = new JsonDocument(text).get(path);
      return entry ? (serverWords(entry)?.launcher ?? []) : undefined;
    },
  };
}
