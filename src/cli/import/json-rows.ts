import { createScanner } from 'jsonc-parser';
import { invalid, messageOf } from '../../protocol/errors.js';

export interface JsonRow {
  /** Such as `row 3 (line 14)`. */
  location: string;
  fields: Record<string, unknown>;
}

/**
 * Finds the objects in JSON arrays, JSON Lines or a run of printed objects. It only looks for where
 * each begins and ends, which `JSON.parse` can't tell and which a message about a bad row needs.
 */
export function jsonRowsOf(text: string): JsonRow[] {
  const rows: JsonRow[] = [];
  const scanner = createScanner(text, true);
  const line = (): number => scanner.getTokenStartLine() + 1;
  let isInArray = false;
  let open: { location: string; start: number; depth: number } | undefined;

  for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
    const index = scanner.getTokenOffset();
    const token = text.slice(index, scanner.getPosition()).trim();
    if (open) {
      if (token === '{') open.depth += 1;
      if (token === '}' && --open.depth === 0) {
        rows.push(parseRow(open.location, text.slice(open.start, index + 1)));
        open = undefined;
      }
    } else if (token === (isInArray ? ']' : '[')) isInArray = !isInArray;
    else if (token !== ',' && token !== '') {
      const location = `row ${rows.length + 1} (line ${line()})`;
      if (token !== '{') throw invalid(location, 'is not a JSON object such as {"title": "..."}');
      open = { location, start: index, depth: 1 };
    }
  }
  if (open) throw invalid(open.location, 'is not JSON (its closing } is missing)');
  if (isInArray)
    throw invalid(`line ${line()}`, 'the closing ] is missing; was the file cut short?');
  return rows;
}

function parseRow(location: string, text: string): JsonRow {
  try {
    return { location, fields: JSON.parse(text) as Record<string, unknown> };
  } catch (error) {
    throw invalid(location, `is not JSON (${messageOf(error)})`);
  }
}
