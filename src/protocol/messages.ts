import type { BlackboardPatch } from './blackboard.js';
import type { ErrorBody } from './errors.js';
import { idOf } from './position.js';
import type { Blackboard, FeedEvent, Signal, TicketRecord } from './rows.js';
import type { RuntimeSample } from './runtime.js';

export const PROTOCOL_VERSION = 1;

export type Trigger = 'connect' | 'change' | 'refresh';

export interface MessageData {
  'stream.ready': { protocol: number; epoch: string; cursor?: string; heartbeatMs: number };
  'stream.resync': { reason: string; epoch: string; cursor?: string };
  'stream.lagged': { behindMs: number };
  'stream.heartbeat': { tsMs: number };
  'stream.error': ErrorBody;
  'stream.closing': { reason: string };
  'blackboard.snapshot': { trigger: Trigger; version: number; blackboard: Blackboard };
  'blackboard.patch': { trigger: Trigger } & BlackboardPatch;
  'blackboard.signals': { trigger: Trigger; cursor: string; signals: Signal[] };
  'tickets.record': TicketRecord;
  'tickets.synced': { producerId: string; count: number };
  'feed.events': { events: FeedEvent[] };
  'runtime.sample': RuntimeSample;
  'projects.seen': { projects: string[] };
  'call.result': { call: string | number; result: unknown };
  'call.error': { call: string | number; error: ErrorBody };
}

export type EventName = keyof MessageData;

/** What a stream carries, on every transport. Only `/feed/ws` adds `sub`. */
export type Message<Event extends EventName = EventName> = {
  [Name in Event]: { event: Name; id?: string; data: MessageData[Name]; sub?: string };
}[Event];

/** `through` may lie past the last event: the id then says that a filter hid the rest. */
export function feedMessage(epoch: string, events: FeedEvent[], through: number): Message {
  return { event: 'feed.events', id: idOf(epoch, through), data: { events } };
}

/** Reads a filter such as `claim.*,ticket.created`. Without one, every kind passes. */
export function kindFilter(kinds: string | undefined): (kind: string) => boolean {
  if (kinds === undefined) return () => true;
  const patterns = kinds.split(',');
  const exact = new Set(patterns);
  const prefixes = patterns.filter((text) => text.endsWith('*')).map((text) => text.slice(0, -1));
  return (kind) => exact.has(kind) || prefixes.some((prefix) => kind.startsWith(prefix));
}
