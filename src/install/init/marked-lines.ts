// Adds to a YAML or a TOML file between two marks, so that every other byte stays. The parser says
// where, and then whether the file means what it did, and the addition.
import { isDeepStrictEqual } from 'node:util';
import * as toml from 'smol-toml';
import * as yaml from 'yaml';
import { type Fields, isFields } from '../../protocol/json.js';

type Addition = Fields | unknown[];
type Read = (text: string) => Fields;

const OWN_LINES = /^ *# >>> boardcast\r?\n[^]*?# <<< boardcast\r?\n/m;

export function withoutOwnLines(text: string): string {
  return text.replace(OWN_LINES, '');
}

export const readYaml: Read = (text) =>
  (yaml.parse(text, { merge: true, logLevel: 'error' }) as Fields | null) ?? {};

/** The addition's members go first in the block at the path, which is made if need be. */
export function addToYaml(wired: string, path: string[], addition: Addition): string {
  const text = withoutOwnLines(wired);
  const column = (offset: number): number => offset - text.lastIndexOf('\n', offset - 1) - 1;
  let node: unknown = yaml.parseDocument(text).contents;
  let [at, indent, depth] = [text.length, 0, 0];
  for (const name of path) {
    const pair = yaml.isMap(node)
      ? node.items.find(({ key }) => yaml.isScalar(key) && key.value === name)
      : undefined;
    if (!pair) break;
    const [start = 0] = (pair.key as yaml.Scalar).range ?? [];
    node = pair.value;
    at = text.indexOf('\n', start) + 1 || text.length;
    indent = yaml.isCollection(node) ? column(node.range?.[0] ?? 0) : column(start) + 2;
    depth += 1;
  }
  const lines = yaml.stringify(nested(path.slice(depth), addition), { lineWidth: 0 });
  return checked(readYaml, text, withLines(text, at, indent, lines), path, addition);
}

export function addToToml(wired: string, path: string[], table: Fields): string {
  const text = withoutOwnLines(wired);
  const lines = toml.stringify(nested(path, table));
  return checked(toml.parse, text, withLines(text, text.length, 0, lines), path, table);
}

/** Keys that belong to no table must come before the first. */
export function atTopOfToml(text: string, fields: Fields): string {
  return withLines(text, 0, 0, toml.stringify(fields));
}

function nested(path: string[], addition: Addition): Addition {
  return path.reduceRight((inner, name) => ({ [name]: inner }), addition);
}

function withLines(text: string, at: number, indent: number, lines: string): string {
  const lineBreak = /\r?\n/.exec(text)?.[0] ?? '\n';
  const block = ['# >>> boardcast', ...lines.trimEnd().split('\n'), '# <<< boardcast'];
  const before = text.slice(0, at).replace(/[^\n]$/, `$&${lineBreak}`);
  return (
    before + block.map((line) => ' '.repeat(indent) + line + lineBreak).join('') + text.slice(at)
  );
}

function checked(read: Read, before: string, after: string, path: string[], own: Addition): string {
  const plain = (value: unknown): unknown => JSON.parse(JSON.stringify(value));
  const wanted = joined(plain(read(before)), nested(path, own));
  try {
    if (isDeepStrictEqual(plain(read(after)), wanted)) return after;
  } catch {
    // The same advice holds.
  }
  throw new Error(`cannot be edited safely; write \`${path.join('.')}\` out as a plain block`);
}

function joined(theirs: unknown, own: unknown): unknown {
  if (Array.isArray(theirs) && Array.isArray(own)) return [...own, ...theirs];
  if (!isFields(theirs) || !isFields(own)) return own;
  const members = Object.entries(own).map(([name, value]) => [name, joined(theirs[name], value)]);
  return { ...theirs, ...Object.fromEntries(members) };
}
