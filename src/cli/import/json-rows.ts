import { invalid, messageOf } from '../../protocol/errors.js';

export interface JsonRow {
  /** Such as `row 3 (line 14)`. */
  place: string;
  fields: Record<string, unknown>;
}

// A string, a line break, a bracket or comma, or the start of anything else.
const TOKEN = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"|\r\n?|[\n{}[\],]|[^\s{}[\],]/g;

/**
 * Finds the objects in JSON arrays, JSON Lines or a run of printed objects. It only looks for where
 * each begins and ends, which `JSON.parse` can't tell and which a message about a bad row needs.
 */
export function jsonRowsOf(text: string): JsonRow[] {
  const rows: JsonRow[] = [];
  let line = 1;
  let isInArray = false;
  let open: { place: string; start: number; depth: number } | undefined;

  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (token.startsWith('\r') || token === '\n') line += 1;
    else if (open) {
      if (token === '{') open.depth += 1;
      if (token === '}' && --open.depth === 0) {
        rows.push(parseRow(open.place, text.slice(open.start, index + 1)));
        open = undefined;
      }
    } else if (token === (isInArray ? ']' : '[')) isInArray = !isInArray;
    else if (token !== ',') {
      const place = `row ${rows.length + 1} (line ${line})`;
      if (token !== '{') throw invalid(place, 'is not a JSON object such as {"title": "..."}');
      open = { place, start: index, depth: 1 };
    }
  }
  if (open) throw invalid(open.place, 'is not JSON (its closing } is missing)');
  if (isInArray) throw invalid(`line ${line}`, 'the closing ] is missing; was the file cut short?');
  return rows;
}

function parseRow(place: string, text: string): JsonRow {
  try {
    return { place, fields: JSON.parse(text) as Record<string, unknown> };
  } catch (error) {
    throw invalid(place, `is not JSON (${messageOf(error)})`);
  }
}
