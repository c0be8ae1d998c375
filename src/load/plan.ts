import type { TransportName } from './stream-client.js';

export const SCENARIO_NAMES = [
  'announce',
  'claims',
  'lock',
  'tickets',
  'feed',
  'reconnect',
] as const;
export type ScenarioName = (typeof SCENARIO_NAMES)[number];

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
  scenario: ScenarioName;
  /** With several projects, the stem of their names. */
  project: string;
  projects: number;
  sockets: number;
  writers: number;
  transport: TransportName;
  encoding: 'msgpack' | 'json';
  frames: (typeof FRAME_SETS)[number];
  /** The share of the sockets that stop reading while the writers write. */
  slow: number;
  /** How many sockets decode every frame, and give the percentiles. */
  sample: number;
  /** With 0 the followers share the writers' thread. */
  threads: number;
  /** The share of the claims that are on paths that meet. */
  overlap: number;
  /** How long a claim or a lock is kept. */
  holdMs: number;
  /** Whether the feed has a reader of stored events beside its followers. */
  readsLate: boolean;
  /** How long a board that has reached the end, and differs, is given for its last records. */
  settleMs: number;
  /** Another server of the same log, for the sockets. */
  followAt?: string;
  /** For a rival server: where its stream is, and a worker that can read it. */
  rival?: { path: string; workerFile: string };
}

export const DEFAULTS = {
  scenario: 'announce',
  projects: 1,
  sockets: 1_000,
  writers: 10,
  transport: 'ws',
  encoding: 'msgpack',
  frames: 'patch,signals',
  slow: 0,
  sample: 50,
  overlap: 0.2,
  holdMs: 10,
  readsLate: true,
  settleMs: 2_000,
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

export function projectsOf({ project, projects }: Pick<Plan, 'project' | 'projects'>): string[] {
  if (projects === 1) return [project];
  return Array.from({ length: projects }, (_, index) => `${project}-${index + 1}`);
}

export function followsSignals({ frames }: Plan): boolean {
  return frames.endsWith('signals');
}
