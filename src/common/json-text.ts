// Users' own JSON is kept as text. As objects it may weigh anything: `{"1000": 0}` takes 170 bytes
// from `JSON.parse`, and 12 KB once it is cloned or spread. So it is parsed only for the moment of
// a look inside, by the functions here, and it crosses threads only within a text.
import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { type Fields, isFields } from '../protocol/json.js';

/** Stands for a text while `stringify` runs. No client ever sees it, so none can send it. */
const GAP = randomUUID();
const QUOTED_GAP = JSON.stringify(GAP);

const BEYOND_INDEXES = 2 ** 32 - 1;

let skipped: string[] | undefined;

/** JSON that stands in the place of its value, wherever the types show that value. */
export class JsonText {
  [member: string]: unknown;
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }

  /** A plain `JSON.stringify` is right too, and only slower than `stringify`. */
  toJSON(): unknown {
    if (!skipped) return JSON.parse(this.text);
    skipped.push(this.text);
    return GAP;
  }
}

/** For a value that is only passed on. */
export function standIn<Value>(text: string): Value {
  return new JsonText(text) as Value;
}

/** As `JSON.stringify`, with each `JsonText` put in as it is. */
export function stringify(value: unknown): string {
  if (value instanceof JsonText) return value.text;
  // A row's own `toJSON` may call this again.
  const outer = skipped;
  const texts: string[] = (skipped = []);
  try {
    const json = JSON.stringify(value);
    let filled = '';
    let from = 0;
    for (const text of texts) {
      const gap = json.indexOf(QUOTED_GAP, from);
      filled += json.slice(from, gap) + text;
      from = gap + QUOTED_GAP.length;
    }
    return from === 0 ? json : filled + json.slice(from);
  } finally {
    skipped = outer;
  }
}

export function bytesOf(value: unknown): number {
  return Buffer.byteLength(stringify(value));
}

/** As `JSON.parse` of an input, an answer, an event or a row, with users' JSON left as text. */
export function parse<Value>(json: string): Value {
  const value: unknown = JSON.parse(json);
  keepUsersJsonAsText(value);
  return value as Value;
}

/** Every place in the protocol where users choose the keys. */
function isUsersJson(key: string, owner: Fields): boolean {
  switch (key) {
    case 'fields':
    case 'progress':
    case 'attributes':
    case 'refs':
      return true;
    case 'value':
      return 'attribute' in owner;
    case 'data':
      return typeof owner.kind === 'string' && owner.kind.startsWith('app.');
    default:
      return false;
  }
}

function keepUsersJsonAsText(value: unknown): void {
  if (Array.isArray(value)) for (const item of value) keepUsersJsonAsText(item);
  if (!isFields(value)) return;
  for (const key in value) {
    const inner = value[key];
    if (typeof inner !== 'object') continue;
    if (isUsersJson(key, value)) value[key] = asText(inner);
    else keepUsersJsonAsText(inner);
  }
}

/** A string, a number and the like weigh their bytes as they are. */
function asText(value: unknown): unknown {
  return typeof value === 'object' && value !== null ? new JsonText(stringify(value)) : value;
}

/** For a look inside. Keep nothing large of it, and copy none of it. */
export function opened<Value>(value: Value): Value {
  return value instanceof JsonText ? (JSON.parse(value.text) as Value) : value;
}

/** The members of a user's object, each as text again. */
export function membersOf(object: Fields | undefined): Map<string, unknown> {
  return new Map(Object.entries(opened(object) ?? {}).map(([key, value]) => [key, asText(value)]));
}

/** In the place of `Object.fromEntries`, and with its order of keys. */
export function objectOf<Value>(
  members: Iterable<readonly [string, Value]>,
): Record<string, Value> {
  const ordered = [...members].sort(([left], [right]) => indexesFirst(left, right));
  const texts = ordered.map(([key, value]) => `${JSON.stringify(key)}:${stringify(value)}`);
  return standIn(`{${texts.join()}}`);
}

/** The order of keys doesn't count. */
export function isSameJson(left: unknown, right: unknown): boolean {
  if (left instanceof JsonText && right instanceof JsonText) {
    if (left.text === right.text) return true;
    if (left.text.length !== right.text.length) return false;
  }
  return isDeepStrictEqual(opened(left), opened(right));
}

/** The same text for the same value, whatever the order of its keys. Stored digests are of this. */
export function sortedJson(given: unknown): string {
  const value = opened(given);
  if (Array.isArray(value) && value.some((item) => typeof item === 'object'))
    return `[${value.map(sortedJson).join()}]`;
  if (!isFields(value)) return JSON.stringify(value);
  const keys = Object.keys(value);
  // Any index is listed first.
  const hasIndexes = rankOf(keys[0] ?? '') < BEYOND_INDEXES;
  keys.sort();
  if (hasIndexes) keys.sort(indexesFirst);
  let members = '';
  for (const key of keys) {
    if (value[key] !== undefined) members += `,${JSON.stringify(key)}:${sortedJson(value[key])}`;
  }
  return `{${members.slice(1)}}`;
}

/** An object lists the keys that could index an array first, by their numbers. */
function indexesFirst(left: string, right: string): number {
  return rankOf(left) - rankOf(right);
}

function rankOf(key: string): number {
  return /^(0|[1-9]\d*)$/.test(key) ? Math.min(Number(key), BEYOND_INDEXES) : BEYOND_INDEXES;
}
