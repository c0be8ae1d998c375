import type { Surroundings } from '../runtime/actor.js';
import { Board } from './board.js';

export async function createBoard(surroundings: Surroundings): Promise<Board> {
  const { nats } = surroundings.settings;
  if (!nats) return new Board(surroundings);
  const { SharedPresence } = await import('../mesh/presence.js');
  return new Board(surroundings, (sharer) => new SharedPresence(sharer, nats));
}
