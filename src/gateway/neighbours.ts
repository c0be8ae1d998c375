import type { Board } from '../board/board.js';
import type { Builder } from '../builder/builder.js';
import type { Journal } from '../journal/journal.js';
import type { Monitor } from '../monitor/monitor.js';
import type { Port, Surroundings } from '../runtime/actor.js';

export interface Neighbours {
  board: Port<Board>;
  journal: Port<Journal>;
  monitor: Port<Monitor>;
  builder: Port<Builder>;
}

export function neighboursOf(neighbour: Surroundings['neighbour']): Neighbours {
  return {
    board: neighbour('board'),
    journal: neighbour('journal'),
    monitor: neighbour('monitor'),
    builder: neighbour('builder'),
  };
}
