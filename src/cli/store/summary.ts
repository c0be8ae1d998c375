import { counted } from '../../common/wording.js';
import type { Findings } from '../../journal/store/verify.js';

export function summaryOf(records: Findings['records']): string {
  const all = Object.values(records).reduce((sum, count) => sum + count, 0);
  const events = (records.events ?? 0) + (records.graph_events ?? 0);
  return `${counted(all, 'record')} (${counted(events, 'event')})`;
}
