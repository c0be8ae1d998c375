// The types of all rows, from wherever each is defined. Importing them loads nothing.
export type * from '../domain/schemas.js';
export type { Blackboard, Signal, Sources } from './operations/board.js';
export type { FeedEvent } from './operations/feed.js';
export type { Announcement, Overlap, Peer } from './operations/peers.js';
