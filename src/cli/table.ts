import { clip, oneLine } from '../protocol/text.js';

export type Columns<Row> = Record<string, (row: Row) => string | number | undefined>;

const CELL_CHARACTERS = 64;
const TWO_CELLS = /[\p{Emoji_Presentation}\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff01-\uff60]/gu;
const NO_CELL = /[\p{Mn}\p{Cf}]/gu;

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
  const width = clipped.reduce((widest, cell) => Math.max(widest, widthOf(cell)), 0);
  return clipped.map((cell) => cell + ' '.repeat(width - widthOf(cell)));
}

function widthOf(text: string): number {
  return text.replace(NO_CELL, '').replace(TWO_CELLS, '  ').length;
}

export function indented(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}
