// The whole system: who runs where, and who may call whom.
import type { Child } from 'boardcast/actors';
import { MODERATOR, ROOM } from './contracts.js';
import { Room } from './room.js';

const thread = new URL('thread.ts', import.meta.url);

export const moderators: Child<typeof MODERATOR> = {
  actor: MODERATOR,
  create: () => ({ clean: (text) => text.replaceAll(/\b(darn|heck)\b/gi, '****') }),
  thread,
  threads: 2,
};

export const rooms: Child<typeof ROOM> = {
  actor: ROOM,
  create: (context) => new Room(context),
  neighbours: [MODERATOR],
  keyed: true,
  // A room that nobody follows or posts to is forgotten, with its lines.
  idleMs: 600_000,
  thread,
  threads: 2,
};
