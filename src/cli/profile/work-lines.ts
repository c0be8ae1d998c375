import { ACTOR_NAMES } from '../../contracts/actors.js';
import { STAGE_NAMES, STAGES } from '../../contracts/counters.js';
import { percent, rounded } from '../load/numbers.js';
import { table } from '../table.js';
import type { Work } from './readings.js';

/** Where a change's time went. */
export function workLines({ stages, bumpsPerWake, busy }: Work): string[] {
  const threads = ACTOR_NAMES.map((actor) => `${actor} ${percent(busy[actor])}`).join(', ');
  if (stages.wake.runs === 0) return ['Nothing was written meanwhile.', `Busy: ${threads}`];
  const totalMs = STAGE_NAMES.reduce((sum, stage) => sum + stages[stage].meanMs, 0);
  const rows = STAGE_NAMES.map((stage) => ({ stage, ...stages[stage] }));
  return [
    ...table(rows, {
      stage: ({ stage }) => stage,
      runs: ({ runs }) => rounded(runs),
      'mean ms': ({ runs, meanMs }) => (runs > 0 ? rounded(meanMs) : ''),
      share: ({ runs, meanMs }) => (runs > 0 ? percent(meanMs / totalMs) : ''),
      while: ({ stage }) => STAGES[stage],
    }),
    '',
    `Bumps per wake: ${rounded(bumpsPerWake)}`,
    `Busy: ${threads}`,
  ];
}
