// What each actor answers. Callers import this, and never the code behind it.
import { call, defineActor, stream } from 'boardcast/actors';

export interface Line {
  number: number;
  author: string;
  text: string;
}

export class Refusal extends Error {
  override readonly name = 'Refusal';
}

/** One for each room's name. */
export const ROOM = defineActor(
  'room',
  {
    post: call<(author: string, text: string) => Line>(),
    /** The lines that the room still has, and then each new one. */
    follow: stream<() => AsyncIterable<Line>>(),
  },
  { errors: [Refusal] },
);

/** It keeps no state, so any thread of a pool can answer. */
export const MODERATOR = defineActor('moderator', { clean: call<(text: string) => string>() });
