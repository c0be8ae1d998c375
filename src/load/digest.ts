import { Unpackr } from 'msgpackr';
import type { Encoding } from '../contracts/frames.js';
import type { BlackboardPatch } from '../protocol/blackboard.js';
import type { Message } from '../protocol/messages.js';
import type { TicketRecord } from '../protocol/rows.js';

/** All that a follower needs of a message. */
export interface Digest {
  event?: Message['event'];
  id?: string;
  /** When each measured change in it was made, by the stopwatch, oldest first. */
  stampsMs: number[];
  /** The cursor that a ready or a resync names, or the last of some signals or events. */
  cursor?: number;
  /** Of signals or events: the cursor before the first, and the breaks between them. */
  sequence?: { after: number; missed: number; repeated: number };
  record?: Pick<TicketRecord, 'producerId' | 'seq' | 'tsMs'>;
  base?: number;
  version?: number;
  lagMs?: number;
  /** For the sample. A digest that is shared doesn't keep it. */
  message?: Message;
  /** For a rival server that wants an answer. */
  reply?: string;
}

export type Read = (payload: Buffer, encoding: Encoding) => Digest;

const STAMP = 'load at ';
const TIMED_SIGNALS = ['peer.announced', 'claim.granted'];
const unpackr = new Unpackr({ useRecords: false, int64AsType: 'number' });

/** A change carries its own time in its intent, so no thread has to be told it. */
export function stampedIntent(stampMs: number, payload = ''): string {
  return STAMP + stampMs.toFixed(3) + (payload && ` ${payload}`);
}

export const readMessage: Read = (payload, encoding) => {
  if (encoding === 'msgpack') return digestOf(unpackr.unpack(payload) as Message);
  const text = payload.toString();
  if (encoding === 'json') return digestOf(JSON.parse(text) as Message);
  const [, event, id, data] = /^event: (.*)\n(?:id: (.*)\n)?data: ([^]*)/.exec(text) ?? [];
  if (data === undefined) return { stampsMs: [] };
  return digestOf({ event, id, data: JSON.parse(data) as unknown } as Message);
};

export function digestOf(message: Message): Digest {
  return Object.assign(factsOf(message), { message });
}

function factsOf({ event, id, data }: Message): Digest {
  switch (event) {
    case 'stream.ready':
    case 'stream.resync':
      return { event, id, stampsMs: [], cursor: Number(data.cursor ?? 0) };
    case 'stream.lagged':
      return { event, stampsMs: [], lagMs: data.behindMs };
    case 'blackboard.snapshot':
      return { event, stampsMs: stampsOfRows(data.blackboard), version: data.version };
    case 'blackboard.patch': {
      const { base, version, upsert } = data;
      return { event, stampsMs: stampsOfRows(upsert), base, version };
    }
    case 'blackboard.signals': {
      const timed = data.signals.filter(({ kind }) => TIMED_SIGNALS.includes(kind));
      const stampsMs = stampsOf(timed.map(({ summary }) => summary));
      return {
        event,
        id,
        stampsMs,
        ...sequenceOf(data.signals.map(({ cursor }) => Number(cursor))),
      };
    }
    case 'feed.events': {
      const stamps = data.events.map((it) => (it.data as { stamp?: unknown } | undefined)?.stamp);
      const offsets = data.events.map(({ offset }) => offset);
      return { event, id, stampsMs: stampsOf(stamps), ...sequenceOf(offsets) };
    }
    case 'tickets.record': {
      const { producerId, seq, tsMs } = data;
      const stampsMs = data.kind === 'ticket' ? stampsOf([data.data.title]) : [];
      return { event, stampsMs, record: { producerId, seq, tsMs } };
    }
    default:
      return { event, stampsMs: [] };
  }
}

function sequenceOf(cursors: number[]): Pick<Digest, 'cursor' | 'sequence'> {
  if (cursors[0] === undefined) return {};
  let cursor = cursors[0] - 1;
  const sequence = { after: cursor, missed: 0, repeated: 0 };
  for (const next of cursors) {
    if (next <= cursor) sequence.repeated += 1;
    else [sequence.missed, cursor] = [sequence.missed + next - cursor - 1, next];
  }
  return { cursor, sequence };
}

function stampsOfRows({ peers = [], claims = [] }: BlackboardPatch['upsert'] = {}): number[] {
  const attached = peers.filter(({ presence }) => presence === 'attached');
  const rows = [...attached.flatMap(({ announcements }) => announcements), ...claims];
  return stampsOf(rows.map(({ intent }) => intent));
}

/** A signal's summary may go on after the stamp. */
function stampsOf(texts: readonly unknown[]): number[] {
  return texts
    .filter((text): text is string => typeof text === 'string' && text.startsWith(STAMP))
    .map((text) => Number.parseFloat(text.slice(STAMP.length)))
    .sort((left, right) => left - right);
}
