// Who runs where, with figures in shared memory: any thread reads them without a call, even of one
// that is stuck or dead.
import type { ActorStats, Child, Kind, MethodStats, SupervisorEvent } from './actor.js';

/** Where a host runs: each child has one for each of its `threads`. It can be sent to a thread. */
export interface Place {
  /** The child's name, with a number if it has several places. */
  name: string;
  actor: string;
  isKeyed: boolean;
  methods: Declared[];
  figures: Figures<typeof Figure>;
  /** By the name of each place that may send to it. */
  callers: Map<string, Traffic>;
}

export interface Declared {
  name: string;
  kind: Kind;
  /** Such as `room.join`. */
  label: string;
  /** Its number in a message and in a `Traffic`, from 1 up. */
  slot: number;
  totals: Figures<typeof Total>;
}

/** One thread at a time writes them, so they need no atomics. */
type Figures<Names extends Record<string, number>> = Float64Array &
  Record<Names[keyof Names], number>;
export const Figure = {
  restarts: 0,
  beats: 1,
  lateMs: 2,
  busyMs: 3,
  running: 4,
  actors: 5,
} as const;
export const Total = { received: 0, mailboxMs: 1, handlerMs: 2 } as const;

/**
 * Counts, by method, the messages from one place to another whose handlers have not begun. Either
 * end may die at any moment, and these counts then say exactly what went with it.
 */
export type Traffic = Record<'unposted' | 'posted', Int32Array>;
/** The slot that weighs the tells, in units of so many bytes that 32 bits hold any sum. */
export const WEIGHT = 0;
export const WEIGHT_BYTES = 32;

type Row = Omit<Child, 'create'>;

export function placesFor(rows: readonly Row[]): Place[] {
  const namesOf = ({ actor: { name }, threads = 1 }: Row): string[] =>
    threads === 1 ? [name] : Array.from({ length: threads }, (_, at) => `${name}#${at + 1}`);
  const figures = <Names extends Record<string, number>>(names: Names): Figures<Names> =>
    new Float64Array(new SharedArrayBuffer(8 * Object.keys(names).length)) as Figures<Names>;
  return rows.flatMap((row) => {
    const [actor, methods] = [row.actor.name, Object.entries(row.actor.methods)];
    const callers = rows.filter((it) => it.neighbours?.some(({ name }) => name === actor));
    const counts = (): Int32Array => new Int32Array(new SharedArrayBuffer(4 + 4 * methods.length));
    const traffic = (): Traffic => ({ unposted: counts(), posted: counts() });
    return namesOf(row).map((name) => ({
      name,
      actor,
      isKeyed: row.keyed ?? false,
      methods: methods.map(([name, { kind }], at) => {
        return { name, kind, label: `${actor}.${name}`, slot: 1 + at, totals: figures(Total) };
      }),
      figures: figures(Figure),
      callers: new Map(callers.flatMap(namesOf).map((caller) => [caller, traffic()])),
    }));
  });
}

export function placesOf(all: readonly Place[], actor: string): [Place, ...Place[]] {
  const places = all.filter((place) => place.actor === actor);
  if (places.length === 0) throw new TypeError(`there is no actor named ${actor}`);
  return places as [Place];
}

/** Such as `room[lobby]`, or `pool#2`. */
export function labelOf({ isKeyed, actor, name }: Place, key: string): string {
  return isKeyed ? `${actor}[${key}]` : name;
}

/** Empties one side of a `Traffic`, whose holder has gone. Calls need no report, since they fail. */
export function writeOff({ actor, methods }: Place, counts: Int32Array): SupervisorEvent[] {
  Atomics.store(counts, WEIGHT, 0);
  return methods.flatMap(({ name: method, kind, slot }) => {
    const count = Atomics.exchange(counts, slot, 0);
    return kind === 'tell' && count > 0 ? [{ type: 'lost', actor, method, count }] : [];
  });
}

export function lostTell({ actor }: Place, { name }: Declared, key?: string): SupervisorEvent {
  return { type: 'lost', actor, method: name, count: 1, ...(key ? { key } : {}) };
}

function depthOf({ callers }: Place, slot: number): number {
  let depth = 0;
  for (const it of callers.values())
    depth += Atomics.load(it.unposted, slot) + Atomics.load(it.posted, slot);
  return depth;
}

/** How many messages it has in hand or waiting, from all its callers. */
export function loadOf(place: Place): number {
  return place.figures[Figure.running] + sum(place.methods, ({ slot }) => depthOf(place, slot));
}

/** Changes whenever its thread turns, or a handler begins or ends. */
export function progressOf({ figures, methods }: Place): string {
  return [figures, ...methods.map(({ totals }) => totals)].join();
}

export function statsOf(all: readonly Place[], actor: string): ActorStats {
  const places = placesOf(all, actor);
  const methods = places[0].methods.map(({ name, slot }, at): [string, MethodStats] => {
    const totals = places.map((it) => (it.methods[at] as Declared).totals);
    const mailboxDepth = sum(places, (it) => depthOf(it, slot));
    const received = sum(totals, (it) => it[Total.received]);
    const mailboxMs = sum(totals, (it) => it[Total.mailboxMs]);
    const handlerMs = sum(totals, (it) => it[Total.handlerMs]);
    return [name, { mailboxDepth, received, mailboxMs, handlerMs }];
  });
  return {
    mailboxDepth: sum(methods, ([, it]) => it.mailboxDepth),
    received: sum(methods, ([, it]) => it.received),
    mailboxMs: sum(methods, ([, it]) => it.mailboxMs),
    handlerMs: sum(methods, ([, it]) => it.handlerMs),
    methods: Object.fromEntries(methods),
    actors: sum(places, (it) => it.figures[Figure.actors]),
    restarts: sum(places, (it) => it.figures[Figure.restarts]),
    beats: sum(places, (it) => it.figures[Figure.beats]),
    loopDelayMs: Math.max(...places.map((it) => it.figures[Figure.lateMs])),
    busyMs: sum(places, (it) => it.figures[Figure.busyMs]),
  };
}

function sum<Item>(items: readonly Item[], amountOf: (item: Item) => number): number {
  return items.reduce((total, item) => total + amountOf(item), 0);
}
