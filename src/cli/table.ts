import stringWidth from 'fast-string-width';
import { clip, oneLine } from '../protocol/text.js';

export type Columns<Row> = Record<string, (row: Row) => string | number | undefined>;

export const CELL_CHARACTERS = 64;

/** Aligned lines under a heading. A column that is empty in every row is left out. */
export function table<Row>(rows: readonly Row[], columns: Columns<Row>): string[] {
  const filled = Object.entries(columns).flatMap(([heading, cellOf]) => {
    const cells = rows.map((row) => oneLine(String(cellOf(row) ?? '')));
    return cells.some(Boolean) ? [[heading.toUpperCase(), ...cells]] : [];
  });
  const padded = filled.map((cells, index) => (index < filled.length - 1 ? align(cells) : cells));
  return (padded[0] ?? []).map((_cell, line) =>
    padded
      .map((cells) => cells[line])
      .join('  ')
      .trimEnd(),
  );
}

function align(cells: readonly string[]): string[] {
  const clipped = cells.map((cell) => clip(cell || '-', CELL_CHARACTERS));
  const width = clipped.reduce((widest, cell) => Math.max(widest, stringWidth(cell)), 0);
  return clipped.map((cell) => cell + ' '.repeat(width - stringWidth(cell)));
}

export function indented(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}
