import type { Clock } from './clock.js';
import type { Counters } from './counters.js';
import type { Generation } from './generation.js';
import type { Random } from './random.js';
import type { Settings } from './settings.js';

/** In starting order: each needs only those before it in order to start. */
export const ACTOR_NAMES = ['journal', 'board', 'monitor', 'builder', 'gateway'] as const;

export type ActorName = (typeof ACTOR_NAMES)[number];

/** Whom each actor calls. */
export const NEIGHBOURS: Record<ActorName, readonly ActorName[]> = {
  journal: ['monitor', 'gateway'],
  board: ['monitor', 'journal'],
  monitor: [],
  builder: ['board', 'journal', 'monitor', 'gateway'],
  gateway: ['board', 'journal', 'monitor', 'builder'],
};

export interface Actor {
  /** No call arrives before this has resolved. What it returns goes to the supervisor. */
  start?(): Promise<unknown>;
  stop?(): Promise<void> | void;
  /** A neighbour can be called, for the first time or after its restart. */
  linked?(neighbour: ActorName): void;
}

/** A neighbour as its callers see it: the same methods, answered later, in the order sent. */
export type Port<Target> = {
  [Name in keyof Target]: Target[Name] extends (...values: infer Values) => infer Result
    ? (...values: Values) => Promise<Awaited<Result>>
    : never;
};

/** All that an actor is handed. */
export interface Surroundings {
  settings: Settings;
  clock: Clock;
  random: Random;
  generation: Generation;
  counters: Counters;
  neighbour: <Target>(name: ActorName) => Port<Target>;
}

export type CreateActor = (surroundings: Surroundings) => Actor | Promise<Actor>;
