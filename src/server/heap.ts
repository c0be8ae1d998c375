import { statSync } from 'node:fs';
import { totalmem } from 'node:os';
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { MB } from '../contracts/memory.js';
import type { Settings } from '../contracts/settings.js';
import { dataFileOf } from '../store/folder.js';

/** The rest of a heap is for work in progress, and for the garbage collector to move in. */
const STATE_SHARE = 0.4;
const HEAP_PER_STORED_BYTE = 3;

const FLAGS = [process.env.NODE_OPTIONS, ...process.execArgv].join(' ');
const flagMb = Number([...FLAGS.matchAll(/--max[-_]old[-_]space[-_]size=(\d+)/g)].at(-1)?.[1]);
const usualHeapMb = flagMb || getHeapStatistics().heap_size_limit / MB;
let raisedFlagMb = flagMb;

export const USUAL_MEMORY_MB = Math.floor(usualHeapMb * STATE_SHARE);

/**
 * Returns the heap that the actors' threads need, if the usual one is too small: for a raised
 * limit, or for a store that was filled under a higher one, or none.
 */
export function makeRoomFor({ memoryMb, data }: Settings): number | undefined {
  const storedBytes = statSync(dataFileOf(data), { throwIfNoEntry: false })?.size ?? 0;
  const forStoreMb = Math.min(storedBytes * HEAP_PER_STORED_BYTE, totalmem()) / MB;
  const heapMb = Math.floor(Math.max(memoryMb / STATE_SHARE, forStoreMb));
  if (heapMb <= usualHeapMb) return undefined;
  // Where V8 has this flag, it ignores a thread's own limit. It reads it as each thread starts.
  if (heapMb > raisedFlagMb) setFlagsFromString(`--max-old-space-size=${(raisedFlagMb = heapMb)}`);
  return heapMb;
}
