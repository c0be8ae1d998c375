import type { StreamPosition } from './continuity.js';
import type { TransportName } from './stream-client.js';

export const FRAME_SETS = [
  'patch,signals',
  'snapshot,signals',
  'patch',
  'snapshot',
  'signals',
] as const;

/** A server. The URL has no trailing slash. */
export interface Target {
  url: string;
  token?: string;
}

/** Who takes part in a run. */
export interface Plan extends Target {
  project: string;
  sockets: number;
  writers: number;
  transport: TransportName;
  encoding: 'msgpack' | 'json';
  frames: (typeof FRAME_SETS)[number];
  /** The share of the sockets that stop reading while the writers write. */
  slow: number;
  /** How many sockets decode every frame, and give the percentiles. */
  sample: number;
  threads: number;
  /** For a rival server: where its stream is, and a worker that can read it. */
  rival?: { path: string; workerFile: string };
}

export const DEFAULTS = {
  sockets: 1_000,
  writers: 10,
  transport: 'ws',
  encoding: 'msgpack',
  frames: 'patch,signals',
  slow: 0,
  sample: 50,
} as const;

export type Role = 'counts' | 'decodes' | 'stalls';

/** Spreads each role evenly, since the server writes to sockets in the order that they came in. */
export function rolesOf({ sockets, slow, sample }: Plan): Role[] {
  const stalled = Math.min(sockets - 1, Math.round(sockets * slow));
  const readers = sockets - stalled;
  const isChosen = (index: number, chosen: number, among: number): boolean =>
    Math.round(((index + 1) * chosen) / among) > Math.round((index * chosen) / among);
  let reader = 0;
  return Array.from({ length: sockets }, (_, index) => {
    if (isChosen(index, stalled, sockets)) return 'stalls';
    return isChosen(reader++, Math.min(sample, readers), readers) ? 'decodes' : 'counts';
  });
}

export function streamPathOf({ project, frames, encoding, rival }: Plan): string {
  const query = new URLSearchParams({ follow: 'blackboard', project, frames, encoding });
  return rival?.path ?? `/events?${query}`;
}

export function followsSignals({ frames }: Plan): boolean {
  return frames.endsWith('signals');
}

/** As much of a position as the plan's frames can show. */
export function positionFor(plan: Plan, { cursor, version }: StreamPosition): StreamPosition {
  return {
    cursor: followsSignals(plan) ? cursor : undefined,
    version: plan.frames === 'signals' ? undefined : version,
  };
}
