// Turns what an adapter says of a client's files into edits of them.
import { join } from 'node:path';
import { textOf, type Worktree } from '../../git/worktree.js';
import type { CodingClient, Setting } from '../clients/client.js';
import type { FileEdit, Wiring } from './changes.js';
import { type Entry, readServerTable, withServerTable } from './codex-config.js';
import { hooksJson, hookWords } from './hooks-json.js';
import { editJson, JsonDocument } from './json-document.js';

/** The entry of the MCP server. One that the user has pointed at the HTTP endpoint is left alone. */
export function serverWiring(client: CodingClient, isApproved = false): Wiring {
  const { file, flags: usualFlags = [], isCommandList, fields, approved } = client.server;
  return {
    file,
    add(text, launcher) {
      const entry = entryIn(client, text);
      const words = wordsOf(entry);
      const approval = isApproved ? approved : {};
      if (entry && !words) return withEntry(client, text, { ...entry, ...approval });
      const flags = words?.flags ?? usualFlags;
      const isCurrent = flags.some((flag) => flag.startsWith('--tools'));
      const all = [...launcher, 'mcp', ...flags, ...(isCurrent ? [] : ['--tools', 'core'])];
      const start = isCommandList ? { command: all } : { command: all[0], args: all.slice(1) };
      return withEntry(client, text, { ...start, ...(entry ?? fields), ...start, ...approval });
    },
    remove: (text) => withEntry(client, text, undefined),
    launcherIn(text) {
      const entry = entryIn(client, text);
      return entry && (wordsOf(entry)?.launcher ?? []);
    },
  };
}

/** The flags of `boardcast mcp`. Nothing if the client is sent to a server that runs by itself. */
export function serverFlagsAt(client: CodingClient, worktree?: Worktree): string[] | undefined {
  const entry = entryIn(
    client,
    (worktree && textOf(join(worktree.root, client.server.file))) ?? '',
  );
  return entry ? wordsOf(entry)?.flags : [];
}

export function hooksWiring(client: CodingClient, file = client.hooks.file): Wiring {
  const { shape } = client.hooks;
  if (typeof shape === 'string') return hooksJson(client, file);
  const words = hookWords(client);
  return {
    file,
    add: (_, launcher) => shape([...launcher, ...words]),
    remove: () => '',
    launcherIn(text) {
      const list = /^const COMMAND = (\[[^]*?\]);/m.exec(text)?.[1];
      // A formatter may have changed the quotes.
      return list?.match(/(?<=[[,]\s*["']).*?(?=["']\s*[,\]])/g)?.slice(0, -words.length);
    },
  };
}

export function settingEdit({ file, path, value, isItem, beside = {} }: Setting): FileEdit {
  const above = path.slice(0, -1);
  return {
    file,
    add: (text) =>
      editJson(text, (document) => {
        const list = document.listAt(path);
        if (!isItem) document.set(path, value);
        else if (!list.includes(value)) document.set([...path, list.length], value);
        for (const [name, usual] of Object.entries(beside)) {
          document.set([...above, name], document.get([...above, name]) ?? usual);
        }
      }),
    remove: (text) =>
      editJson(text, (document) => {
        const before = document.text;
        document.remove(isItem ? [...path, document.listAt(path).indexOf(value)] : path);
        const isLeftBare = JSON.stringify(document.get(above)) === JSON.stringify(beside);
        if (isLeftBare && document.text !== before && above.length > 0) document.remove(above);
      }),
  };
}

function entryIn({ server }: CodingClient, text: string): Entry | undefined {
  if (server.file.endsWith('.toml')) return readServerTable(text);
  return (new JsonDocument(text).get(pathOf(server)) ?? undefined) as Entry | undefined;
}

/** Field by field, so that the comments between them stay. */
function withEntry({ server }: CodingClient, text: string, entry: Entry | undefined): string {
  if (server.file.endsWith('.toml')) return withServerTable(text, entry);
  const path = pathOf(server);
  return editJson(text, (document) => {
    if (!entry) document.remove(path);
    else if (!document.get(path)) document.set(path, entry);
    else for (const [name, value] of Object.entries(entry)) document.set([...path, name], value);
  });
}

function pathOf({ path }: CodingClient['server']): (string | number)[] {
  return path ?? ['mcpServers', 'boardcast'];
}

/** Splits a server's command at `mcp`: the flags after it may be the user's own. */
function wordsOf(entry: Entry | undefined): { launcher: string[]; flags: string[] } | undefined {
  const words = [entry?.command, entry?.args].flat().filter((word) => typeof word === 'string');
  const at = words.indexOf('mcp');
  return at < 1 ? undefined : { launcher: words.slice(0, at), flags: words.slice(at + 1) };
}
