// What `load` and `profile` both put out.
import { existsSync } from 'node:fs';
import { mkdir, open, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { invalid, messageOf } from '../protocol/errors.js';
import type { ReportPage, Section } from '../report/html.js';
import { note } from './output.js';
import { table } from './table.js';

export const REPORT_OPTION = [
  '--report <file.html>',
  'Also write a report, with plots and flame graphs',
] as const;

export function sectionLines(sections: Section[]): string[] {
  return sections.flatMap(({ rows = [], lines = [] }) => {
    const cellOf = (heading: string) => (row: Record<string, string | number>) => row[heading];
    const columns = Object.keys(rows[0] ?? {}).map(
      (heading) => [heading, cellOf(heading)] as const,
    );
    return ['', ...table(rows, Object.fromEntries(columns)), ...lines];
  });
}

/** So that a file that can't be written is refused before the wait. One that exists is kept as it is. */
export async function requireWritable(file: string): Promise<void> {
  try {
    await mkdir(dirname(file), { recursive: true });
    const isNew = !existsSync(file);
    await (await open(file, 'a')).close();
    if (isNew) await rm(file);
  } catch (error) {
    throw invalid('report', messageOf(error));
  }
}

export async function writeReport(file: string, page: ReportPage): Promise<void> {
  const { htmlOf } = await import('../report/html.js');
  await writeFile(file, await htmlOf(page));
  note(`The report is in ${file}`);
}
