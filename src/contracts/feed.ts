// How the journal's logs are asked for. An event travels as the JSON that is stored.
import { standIn } from '../common/json-text.js';
import { feedMessage, kindFilter, type Message } from '../protocol/messages.js';
import type { FeedEvent } from '../protocol/rows.js';
import { encode, type Encoding, gather } from './frames.js';

export interface LogId {
  project: string;
  /** The root log, or a named graph's. */
  log: string;
}

/** Where a reader asks to begin. */
export interface StartPosition {
  after?: number | undefined;
  consumer?: string | undefined;
  epoch?: string | undefined;
}

export interface Start {
  epoch: string;
  offset: number;
}

export interface EventRange {
  log: LogId;
  after: number;
  through: number;
  kinds?: string | undefined;
  /** A first transaction is read whole even if it is over these two. */
  limit: number;
  bytes: number;
}

export interface EventPage {
  events: string[];
  /** Past the events that the filter hid, too. */
  lastOffset: number;
}

export interface EncodedPage {
  /** It has a buffer to itself, which is moved from thread to thread. */
  frame: Uint8Array<ArrayBuffer>;
  lastOffset: number;
}

/** Whether an event is of these kinds. Its JSON begins with its kind, so it needn't be parsed. */
export function eventFilter(kinds: string | undefined): (json: string) => boolean {
  if (kinds === undefined) return () => true;
  const isWanted = kindFilter(kinds);
  const start = /^\{"offset":\d+,"tx":\d+,"tsMs":\d+,"kind":"([^"\\]*)"/;
  return (json) => isWanted(start.exec(json)?.[1] ?? (JSON.parse(json) as FeedEvent).kind);
}

export function eventList(events: string[]): FeedEvent[] {
  return standIn(`[${events.join()}]`);
}

export function messageOfPage(epoch: string, { events, lastOffset }: EventPage): Message {
  return feedMessage(epoch, eventList(events), lastOffset);
}

export function encodedPage(epoch: string, page: EventPage, encoding: Encoding): EncodedPage {
  const { buffer } = gather([encode(messageOfPage(epoch, page), encoding)]);
  return { frame: new Uint8Array(buffer), lastOffset: page.lastOffset };
}
