import { readFileSync } from 'node:fs';
import { planImport } from '../../src/backlog/plan.js';
import { readBacklog } from '../../src/backlog/read.js';
import { decodeText } from '../../src/common/text-encoding.js';

export const sample = (name) => readFileSync(new URL(`samples/${name}`, import.meta.url), 'utf8');

/** What the command would send to a board. */
export function read(file, options?, board = []) {
  const backlog = readBacklog(decodeText(Buffer.from(file)).text, options);
  const plan = planImport(backlog, board, options);
  const entries = plan.batches.flat().sort((left, right) => left.index - right.index);
  const warnings = [...backlog.warnings, ...plan.warnings].join('\n');
  return { format: backlog.format, tickets: entries.map(({ ticket }) => ticket), warnings };
}

export const ticketsOf = (file, options?) => read(file, options).tickets;

/** One line for each ticket: its key, its state and what it waits for. */
export const outline = (file) =>
  ticketsOf(file).map(({ key, status = 'todo', hold, dependsOn = [] }) =>
    `${key} ${hold ? 'hold' : status} ${dependsOn.toSorted().join()}`.trim(),
  );
