import { statSync } from 'node:fs';
import type { JournalGauges } from '../contracts/counters.js';
import type { Ledger } from './ledger.js';
import type { Project } from './project.js';
import { dataFileOf } from '../store/folder.js';

/** Costs the projects, the consumers and one project's queue. */
export function gaugesOf(ledger: Ledger, folder: string): JournalGauges {
  let [waiters, consumerLag] = [0, 0];
  let busiest: Project | undefined;
  for (const project of ledger.projects) {
    waiters += project.waiters.size;
    if (project.waiters.size > (busiest?.waiters.size ?? 0)) busiest = project;
    for (const { consumers, head } of project.logs) {
      for (const offset of consumers.values())
        consumerLag = Math.max(consumerLag, head.offset - offset);
    }
  }
  const storeBytes = statSync(dataFileOf(folder), { throwIfNoEntry: false })?.size ?? 0;
  return { waiters, longestQueue: busiest && longestQueueOf(busiest), consumerLag, storeBytes };
}

function longestQueueOf({ name: project, waiters }: Project): JournalGauges['longestQueue'] {
  const counts = new Map<string, number>();
  let longest = { project, wanted: '', waiters: 0 };
  for (const { locks, paths, files } of waiters.rows()) {
    const wanted = locks[0] ?? paths[0] ?? files[0] ?? '';
    const count = (counts.get(wanted) ?? 0) + 1;
    counts.set(wanted, count);
    if (count > longest.waiters) longest = { project, wanted, waiters: count };
  }
  return longest;
}
