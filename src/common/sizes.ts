// Estimates of the heap that JSON values take. They err on the high side.
const BYTES = { value: 24, object: 96, field: 48, indexNode: 500, indexCharacter: 4 };
/** An index of paths has a node for each folder, down to about this depth. */
const INDEX_DEPTH = 16;
/** A shorter text is not looked at: it counts as if each character took two bytes. */
const LONG_TEXT = 64;

export function sizeOf(value: unknown): number {
  return measure(value, false);
}

/** For a row with its indexes, which have an entry for each text in a list, such as a path. */
export function indexedSizeOf(row: unknown): number {
  return BYTES.indexNode + measure(row, true);
}

function measure(value: unknown, isIndexed: boolean): number {
  if (typeof value === 'string') return BYTES.value + textBytes(value);
  if (typeof value !== 'object' || value === null) return value === undefined ? 0 : BYTES.value;
  let bytes = BYTES.object;
  if (Array.isArray(value)) {
    for (const item of value) {
      bytes += measure(item, isIndexed);
      if (isIndexed && typeof item === 'string') bytes += indexBytes(item);
    }
    return bytes;
  }
  for (const key in value) {
    const inner = (value as Record<string, unknown>)[key];
    if (inner !== undefined) bytes += BYTES.field + textBytes(key) + measure(inner, isIndexed);
  }
  return bytes;
}

function indexBytes(text: string): number {
  let nodes = 2;
  for (let at = 0; nodes < INDEX_DEPTH && (at = text.indexOf('/', at) + 1) > 0;) nodes += 1;
  return BYTES.indexNode * nodes + BYTES.indexCharacter * text.length;
}

/** One character beyond Latin-1 makes V8 keep all of them in two bytes. */
function textBytes(text: string): number {
  const isAscii = text.length >= LONG_TEXT && Buffer.byteLength(text) === text.length;
  return isAscii ? text.length : 2 * text.length;
}
