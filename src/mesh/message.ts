// A message of the journal's stream: JSON, with the transactions of one project.
import { randomUUID } from 'node:crypto';
import type { Entry } from '../journal/entry.js';
import { mismatch } from './dialer.js';

const FORMAT = 1;

export interface Message {
  format: number;
  /** By this its sender knows it when it comes back. */
  id: string;
  /** The sequence of the subject's last message when the entries were decided. */
  after?: number;
  entries: Entry[];
}

export function newMessage(entries: Entry[], after?: number): Message {
  return { format: FORMAT, id: randomUUID(), after, entries };
}

/** What no server wrote reads as a message without entries, on every server alike. */
export function readMessage(data: Uint8Array): Message {
  const message = parsed(data);
  if (typeof message?.format === 'number' && message.format > FORMAT) {
    throw mismatch('the stream was written by a newer Boardcast: upgrade this server');
  }
  const isOurs = message?.format === FORMAT && Array.isArray(message.entries);
  return isOurs ? (message as Message) : { format: FORMAT, id: '', entries: [] };
}

export function parsed<Value = Partial<Message>>(data: Uint8Array): Value | undefined {
  try {
    return JSON.parse(new TextDecoder().decode(data)) as Value;
  } catch {
    return undefined;
  }
}
