export { BoardcastClient, type ClientOptions } from './client.js';
export type { LiveConnection } from './live-connection.js';
export type { Call, CallInput, CallOptions } from './calls.js';
export type { ConnectionStatus } from './reconnecting-socket.js';
export type { Subscription, SubscriptionListeners } from './subscription.js';
export type {
  BlackboardFollower,
  BlackboardOptions,
  TicketsFollower,
  TicketsOptions,
} from './followers.js';
export type { Presence, PresenceOptions } from './presence.js';
export type { FeedOptions } from './feed.js';
export type { Timing } from './timing.js';

export { BoardcastError, type ErrorCode } from '../protocol/errors.js';
export type { FollowInput } from '../protocol/streams.js';
export type { Message } from '../protocol/messages.js';
export type { OperationName, Output } from '../protocol/operations/index.js';
export type {
  Announcement,
  Blackboard,
  BoardMessage,
  Claim,
  FeedEvent,
  Handover,
  Landing,
  Overlap,
  Peer,
  Question,
  Queued,
  Review,
  Signal,
  Ticket,
  Waiting,
} from '../protocol/rows.js';
