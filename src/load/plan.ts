// Who takes part in a run, and what they do.
import { invalid } from '../protocol/errors.js';

export const FOLLOWS = ['blackboard', 'tickets', 'events'] as const;
export type Follow = (typeof FOLLOWS)[number];

export interface Scenario {
  /** The stream that shows its changes. */
  follow: Follow;
  /** The calls that make its change, if they are known. */
  operations?: string[];
  /** The durable writes of one change, each after the other. */
  commits: number;
  /** How long the server keeps its change back on purpose. */
  quietMs?: number;
  /** An agent takes one turn at a time, and a turn that finds none free is skipped. */
  isSerial?: boolean;
}

const SCENARIOS = {
  announce: { follow: 'blackboard', operations: ['peers/announce'], commits: 0 },
  claims: { follow: 'blackboard', operations: ['claims/acquire'], commits: 1, isSerial: true },
  lock: { follow: 'blackboard', operations: ['claims/acquire'], commits: 1, isSerial: true },
  tickets: {
    follow: 'tickets',
    operations: ['tickets/create', 'tickets/take', 'tickets/update'],
    commits: 3,
    quietMs: 15,
    isSerial: true,
  },
  feed: { follow: 'events', operations: ['events/append'], commits: 1 },
  reconnect: { follow: 'blackboard', operations: ['peers/announce'], commits: 0 },
  script: { follow: 'blackboard', commits: 1, isSerial: true },
} satisfies Record<string, Scenario>;

export type ScenarioName = keyof typeof SCENARIOS;
export const SCENARIO_NAMES = Object.keys(SCENARIOS) as ScenarioName[];
export const FILLINGS = ['claims', 'tickets', 'peers', 'events'] as const;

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

export interface Plan extends Target {
  /** A name, or a mix such as `announce=70,claims=30`. */
  scenario: string;
  /** Of the scenario `script`. */
  script?: { digest: string; follow: Follow } | undefined;
  /** With several projects, the stem of their names. */
  project: string;
  projects: number;
  /** The rows that each project is given first. */
  fill?: Partial<Record<(typeof FILLINGS)[number], number>> | undefined;
  sockets: number;
  /** So many begin, and the others join at an even pace. */
  firstSockets?: number | undefined;
  writers: number;
  /** Text that each change carries beside its own. */
  payloadBytes: number;
  transport: 'ws' | 'sse';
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
  payloadBytes: 0,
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

/** Reads `claims=20,tickets=10`. */
export function amountsOf<Name extends string>(
  flag: string,
  text: string,
  names: readonly Name[],
): Map<Name, number> {
  const amounts = new Map<Name, number>();
  for (const part of text.split(',')) {
    const [, name = part, amount] = /^ *(\w+)=(\d*\.?\d+)%? *$/.exec(part) ?? [];
    const known = names.find((each) => each === name);
    if (!known || !(Number(amount) > 0)) {
      const form = `NAME=NUMBER, with a number above 0 and one of ${names.join(', ')}`;
      throw invalid(flag, `${JSON.stringify(part)} is not ${form}`);
    }
    if (amounts.has(known)) throw invalid(flag, `names ${known} twice`);
    amounts.set(known, Number(amount));
  }
  return amounts;
}

export interface Part extends Scenario {
  name: ScenarioName;
  /** Of the turns. */
  share: number;
}

export function mixOf({ scenario, script }: Pick<Plan, 'scenario' | 'script'>): Part[] {
  const isOne = SCENARIO_NAMES.some((name) => name === scenario);
  const weights = [...amountsOf('scenario', isOne ? `${scenario}=1` : scenario, SCENARIO_NAMES)];
  const total = weights.reduce((sum, [, weight]) => sum + weight, 0);
  return weights.map(([name, weight]) => ({
    ...SCENARIOS[name],
    ...(name === 'script' && script && { follow: script.follow }),
    name,
    share: weight / total,
  }));
}

export function hasScenario(plan: Pick<Plan, 'scenario'>, ...names: ScenarioName[]): boolean {
  return mixOf(plan).some(({ name }) => names.includes(name));
}

export function projectsOf({ project, projects }: Pick<Plan, 'project' | 'projects'>): string[] {
  if (projects === 1) return [project];
  return Array.from({ length: projects }, (_, index) => `${project}-${index + 1}`);
}

export interface Stream {
  project: string;
  follow: Follow;
  /** Of the turns, and so of the sockets. */
  share: number;
}

export function streamsOf(plan: Plan): Stream[] {
  const shares = new Map<Follow, number>();
  for (const { follow, share } of mixOf(plan))
    shares.set(follow, (shares.get(follow) ?? 0) + share / plan.projects);
  return projectsOf(plan).flatMap((project) =>
    Array.from(shares, ([follow, share]) => ({ project, follow, share })),
  );
}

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

/** A socket's part in the run. */
export interface Seat {
  role: Role;
  /** Its place among the run's streams. */
  stream: number;
  /** The share of the measurement that has passed when it joins. */
  joinsAt: number;
}

/** A stream's sockets are neighbours, so that each stream has its share of every role. */
export function seatsOf(plan: Plan): Seat[] {
  const { sockets, firstSockets = sockets } = plan;
  const [roles, streams] = [rolesOf(plan), streamsOf(plan)];
  const least = sockets >= streams.length ? 1 : 0;
  let [start, shareSoFar] = [0, 0];
  const seats = streams.flatMap(({ share }, stream) => {
    shareSoFar += share;
    const end = least * (stream + 1) + Math.round((sockets - least * streams.length) * shareSoFar);
    const its = roles.slice(start, (start = end));
    return its.map((role, index) => ({ role, stream, joinsAt: index / its.length }));
  });
  for (const [rank, seat] of seats.toSorted((one, other) => one.joinsAt - other.joinsAt).entries())
    seat.joinsAt = rank < firstSockets ? 0 : (rank + 1 - firstSockets) / (sockets - firstSockets);
  return seats;
}

export function followsSignals({ frames }: Plan): boolean {
  return frames.endsWith('signals');
}
