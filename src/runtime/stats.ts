// Who runs where, with figures in shared memory: any thread reads them without a call, even of one
// that is stuck or dead.
import type { ActorStats, Child, Definition, Kind, MethodStats, SupervisorEvent } from './actor.js';

/** The name under which the program itself calls an actor. No actor can have it. */
export const OUTSIDE = '';

export interface Declared {
  name: string;
  kind: Kind;
  /** Such as `room.join`. */
  label: string;
}

/** Where a host runs: each child has one for each of its `threads`. It can be sent to a thread. */
export interface Place {
  /** The child's name, with a number if it has several places. */
  name: string;
  actor: string;
  isKeyed: boolean;
  methods: Declared[];
  /** Its own `Figure`s, and then each method's. Its host writes them, so they need no atomics. */
  figures: Float64Array;
  /** The memory of a `Traffic` for each place that may send to it. */
  callers: Map<string, Int32Array>;
}

export const Figure = { restarts: 0, beats: 1, loopDelayMs: 2, busyMs: 3, running: 4, actors: 5 };
const OF_METHOD = { received: 6, mailboxMs: 7, handlerMs: 8 };
const PER_METHOD = Object.keys(OF_METHOD).length;

export function placesFor(children: readonly Child[], absent: readonly Definition[]): Place[] {
  const rows: Omit<Child, 'create'>[] = [...children, ...absent.map((actor) => ({ actor }))];
  const namesOf = ({ actor: { name }, threads = 1 }: (typeof rows)[number]): string[] =>
    threads === 1 ? [name] : Array.from({ length: threads }, (_, at) => `${name}#${at + 1}`);
  return rows.flatMap((row) => {
    const { actor, keyed = false } = row;
    const methods = Object.entries(actor.methods).map(([name, { kind }]) => ({
      name,
      kind,
      label: `${actor.name}.${name}`,
    }));
    const callers = children.filter((it) => it.neighbours?.some(({ name }) => name === actor.name));
    const figures = OF_METHOD.received + PER_METHOD * methods.length;
    return namesOf(row).map((name) => ({
      name,
      actor: actor.name,
      isKeyed: keyed,
      methods,
      figures: new Float64Array(new SharedArrayBuffer(8 * figures)),
      callers: new Map(
        [OUTSIDE, ...callers.flatMap(namesOf)].map((caller) => [
          caller,
          new Int32Array(new SharedArrayBuffer(4 * (1 + 2 * methods.length))),
        ]),
      ),
    }));
  });
}

export function placesOf(all: readonly Place[], actor: string): Place[] {
  const places = all.filter((place) => place.actor === actor);
  if (places.length === 0) throw new TypeError(`there is no actor named ${actor}`);
  return places;
}

export function add({ figures }: Place, figure: number, amount: number): void {
  figures[figure] = (figures[figure] as number) + amount;
}

export function countBegun(place: Place, method: number, waitedMs: number): void {
  add(place, Figure.running, 1);
  add(place, OF_METHOD.received + PER_METHOD * method, 1);
  add(place, OF_METHOD.mailboxMs + PER_METHOD * method, waitedMs);
}

export function countEnded(place: Place, method: number, tookMs: number): void {
  add(place, Figure.running, -1);
  add(place, OF_METHOD.handlerMs + PER_METHOD * method, tookMs);
}

/** How many messages it has in hand or waiting, from all its callers. */
export function loadOf({ figures, callers }: Place): number {
  let load = figures[Figure.running] as number;
  for (const slots of callers.values())
    for (let slot = 1; slot < slots.length; slot++) load += slots[slot] as number;
  return load;
}

/** Changes whenever its thread turns, or a handler begins or ends. */
export function progressOf({ figures }: Place): number {
  return figures.reduce((total, figure) => total + figure, 0);
}

export function statsOf(all: readonly Place[], actor: string): ActorStats {
  const places = placesOf(all, actor);
  const each = (figure: number): number[] => places.map(({ figures }) => figures[figure] as number);
  const traffic = places.flatMap((place) => Traffic.into(place));
  const methods = (places[0] as Place).methods.map(({ name }, at): [string, MethodStats] => [
    name,
    {
      mailboxDepth: sum(traffic.map((it) => it.depth(at))),
      received: sum(each(OF_METHOD.received + PER_METHOD * at)),
      mailboxMs: sum(each(OF_METHOD.mailboxMs + PER_METHOD * at)),
      handlerMs: sum(each(OF_METHOD.handlerMs + PER_METHOD * at)),
    },
  ]);
  const total = (figure: keyof MethodStats): number => sum(methods.map(([, it]) => it[figure]));
  return {
    mailboxDepth: total('mailboxDepth'),
    received: total('received'),
    mailboxMs: total('mailboxMs'),
    handlerMs: total('handlerMs'),
    methods: Object.fromEntries(methods),
    actors: sum(each(Figure.actors)),
    restarts: sum(each(Figure.restarts)),
    beats: sum(each(Figure.beats)),
    loopDelayMs: Math.max(...each(Figure.loopDelayMs)),
    busyMs: sum(each(Figure.busyMs)),
  };
}

function sum(amounts: number[]): number {
  return amounts.reduce((total, amount) => total + amount, 0);
}

/** Tells are weighed in units of so many bytes, so that 32 bits hold any sum. */
export const WEIGHT_BYTES = 32;

/**
 * Counts the messages from one place to another whose handlers have not begun. Either end may die
 * at any moment, and these counts then say exactly what went with it.
 */
export class Traffic {
  readonly #callee: Place;
  /** The weight of the posted tells; then for each method its unposted messages, and its posted. */
  readonly #slots: Int32Array;

  static into(callee: Place): Traffic[] {
    return Array.from(callee.callers.keys(), (caller) => new Traffic(caller, callee));
  }

  constructor(caller: string, callee: Place) {
    this.#callee = callee;
    this.#slots = callee.callers.get(caller) as Int32Array;
  }

  get weight(): number {
    return Atomics.load(this.#slots, 0);
  }

  depth(method: number): number {
    return Atomics.load(this.#slots, 1 + 2 * method) + Atomics.load(this.#slots, 2 + 2 * method);
  }

  sent(method: number): void {
    (this.#slots[1 + 2 * method] as number) += 1;
  }

  posted(weight: number): void {
    const slots = this.#slots;
    if (weight > 0) Atomics.add(slots, 0, weight);
    for (let slot = 1; slot < slots.length; slot += 2)
      if (slots[slot] !== 0) Atomics.add(slots, slot + 1, Atomics.exchange(slots, slot, 0));
  }

  /** Returns the weight that is left, if this one had any. */
  taken(method: number, weight: number): number {
    Atomics.sub(this.#slots, 2 + 2 * method, 1);
    return weight > 0 ? Atomics.sub(this.#slots, 0, weight) - weight : 0;
  }

  /** Writes off what the one who has gone took along. Calls need no report, since they fail. */
  writeOff(gone: 'caller' | 'callee'): SupervisorEvent[] {
    const { actor, methods } = this.#callee;
    if (gone === 'callee') Atomics.store(this.#slots, 0, 0);
    return methods.flatMap(({ name: method, kind }, at) => {
      const count = Atomics.exchange(this.#slots, (gone === 'caller' ? 1 : 2) + 2 * at, 0);
      return kind === 'tell' && count > 0 ? [{ type: 'lost', actor, method, count }] : [];
    });
  }

  /** For the caller, whose unposted calls have failed. */
  forgetUnpostedCalls(): void {
    for (const [at, { kind }] of this.#callee.methods.entries())
      if (kind !== 'tell') this.#slots[1 + 2 * at] = 0;
  }
}
