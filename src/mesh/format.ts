// A board's streams, subjects and messages on NATS.
import { randomUUID } from 'node:crypto';
import { parse } from '../common/json-text.js';
import type { Entry, JournalRecord } from '../store/entry.js';
import { WHOLE_SERVER } from '../protocol/names.js';
import { permanentError } from './connection.js';

/**
 * Servers of one board must make the same of every message. Raise this whenever an older one would
 * not: it then stops, and asks for an upgrade. What was written in an older format is still read.
 */
export const FORMAT = 2;

/** What one board is called in NATS. Every subject begins with the board's name. */
export class Names {
  readonly journalStream: string;
  readonly checkpointStream: string;
  readonly presence: string;
  readonly queue: string;
  readonly #board: string;

  constructor(board: string) {
    this.#board = board;
    this.journalStream = `${board}_journal`;
    this.checkpointStream = `${board}_checkpoints`;
    this.presence = `${board}.presence`;
    this.queue = `${board}.turns`;
  }

  journal(topic: string): string {
    return `${this.#board}.journal.${topic}`;
  }

  topicOf(journalSubject: string): string {
    return journalSubject.slice(this.journal('').length);
  }

  checkpoint(...parts: string[]): string {
    return [this.#board, 'checkpoint', ...parts].join('.');
  }
}

/** The topic of the empty messages by which a server finds the stream's end. */
export const BARRIER_TOPIC = 'mark';

/** A subject can't hold dots, spaces or wildcards. */
export function topicOfProject(project: string): string {
  if (project === WHOLE_SERVER) return 'board';
  const escape = (text: string): string => Buffer.from(text).toString('hex').replace(/../g, '%$&');
  return `project.${project.replace(/[^\w-]+/g, escape)}`;
}

/** A message of the journal's stream: JSON, with the transactions of one project. */
export interface StreamMessage {
  format: number;
  /** Lets its sender recognise it in the stream. */
  id: string;
  /** The sequence of the subject's last message when the entries were decided. */
  after?: number;
  entries: Entry[];
}

export function newMessage(entries: Entry[], after?: number): StreamMessage {
  return { format: FORMAT, id: randomUUID(), after, entries };
}

/** A message that no server wrote reads as a message without entries, on every server alike. */
export function readMessage(data: Uint8Array): StreamMessage {
  const message = parseJson(data);
  requireKnown(message?.format);
  const isOurs = typeof message?.format === 'number' && Array.isArray(message.entries);
  if (!isOurs) return { format: FORMAT, id: '', entries: [] };
  const ours = message as StreamMessage;
  if (ours.format === 1)
    for (const entry of ours.entries) entry.records = entry.records.map(upgraded);
  return ours;
}

function upgraded(record: JournalRecord | { type: 'token'; token: { id: string } }): JournalRecord {
  return record.type === 'token' ? { type: 'row', table: 'tokens', row: record.token } : record;
}

export function requireKnown(format: unknown): void {
  if (typeof format !== 'number' || format <= FORMAT) return;
  throw permanentError('the stream was written by a newer Boardcast: upgrade this server');
}

export function parseJson<Value = Partial<StreamMessage>>(data: Uint8Array): Value | undefined {
  try {
    return parse<Value>(new TextDecoder().decode(data));
  } catch {
    return undefined;
  }
}
