import { isDeepStrictEqual } from 'node:util';
import { parse, TomlError } from 'smol-toml';
import { atTopOfToml, withoutOwnLines } from './marked-lines.js';

export type Entry = Record<string, unknown>;

const HEADER = /^\s*\[/;
const OWN_HEADER = /^\s*\[\s*mcp_servers\s*\.\s*(["']?)boardcast\1\s*[.\]]/;
const FILLER = /^\s*(#|$)/;
const GRACE = 'mcp_optional_startup_grace_ms';
const GRACE_MS = 10_000;

export function readServerTable(text: string): Entry | undefined {
  return read(text).own;
}

/**
 * Codex waits only a second for a server, and then begins without its tools. Earlier releases wrote
 * `required` for that, with which it won't start for somebody who has no Boardcast.
 */
export function withServerTable(text: string, entry: Entry | undefined): string {
  if (!entry) return withTable(withoutOwnLines(text), undefined);
  if (GRACE in read(text).others.settings) return withTable(text, entry);
  const { required: _, ...optional } = entry;
  return atTopOfToml(withTable(text, optional), { [GRACE]: GRACE_MS });
}

/** Edits by lines, so that every other byte stays. The parser only checks what came of it. */
function withTable(text: string, entry: Entry | undefined): string {
  if (isDeepStrictEqual({ ...read(text).own }, { ...entry })) return text;
  const rest = withoutOwnTables(text);
  if (!entry) return checked(text, rest, false);
  const lines = Object.entries(entry).map(([key, value]) => `${key} = ${inline(value)}`);
  const block = [...(rest ? [''] : []), '[mcp_servers.boardcast]', ...lines, ''];
  return checked(text, rest + block.join(/\r?\n/.exec(text)?.[0] ?? '\n'), true);
}

function read(text: string): {
  own: Entry | undefined;
  others: { settings: object; otherServers: object };
} {
  try {
    const { mcp_servers: servers = {}, ...settings } = parse(text, {
      integersAsBigInt: 'asNeeded',
    });
    const { boardcast: own, ...otherServers } = servers as Record<string, Entry>;
    return { own, others: { settings, otherServers } };
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    throw new Error(`line ${error.line}: ${error.message.split('\n')[0]}`);
  }
}

function checked(before: string, after: string, isWired: boolean): string {
  const { others } = read(before);
  try {
    const result = read(after);
    if (Boolean(result.own) === isWired && isDeepStrictEqual(result.others, others)) return after;
  } catch {
    // The same advice holds.
  }
  throw new Error('cannot be edited safely; write each server as a table, [mcp_servers.NAME]');
}

/** Comments at the end of a table are taken to be about the next one, and stay. */
function withoutOwnTables(text: string): string {
  const lines = text.split(/(?<=\n)/);
  const start = lines.findIndex((line) => OWN_HEADER.test(line));
  if (start < 0) return text;
  const next = lines.findIndex((line, index) => index > start && HEADER.test(line));
  const table = lines.slice(start, next < 0 ? undefined : next);
  const after = lines.slice(start + table.findLastIndex((line) => !FILLER.test(line)) + 1).join('');
  const before = lines.slice(0, start).join('');
  // Takes back the line break that `add` put first, unless a line needs it to end.
  const added = after === '' ? /\r?\n$/ : /(?<=\n)\r?\n$/;
  return withoutOwnTables(before.replace(added, '') + after);
}

function inline(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inline).join(', ')}]`;
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  const pairs = Object.entries(value).map(([key, item]) => `${inline(key)} = ${inline(item)}`);
  return `{ ${pairs.join(', ')} }`;
}
