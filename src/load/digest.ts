import { Unpackr } from 'msgpackr';
import type { Encoding } from '../contracts/frames.js';
import type { Message } from '../protocol/messages.js';
import type { Peer } from '../protocol/rows.js';

/** All that a follower needs of a message. It keeps none of the message's bytes. */
export interface Digest {
  event?: Message['event'];
  id?: string;
  /** When each measured change in it was made, by the stopwatch, oldest first. */
  stampsMs: number[];
  /** The cursor that a ready or a resync names, or the last of some signals. */
  cursor?: number;
  /** Of signals: the cursor before the first, and the breaks between them. */
  signals?: { after: number; missed: number; repeated: number };
  base?: number;
  version?: number;
  /** For a rival server that wants an answer. */
  reply?: string;
}

export type Read = (payload: Buffer, encoding: Encoding) => Digest;

const STAMP = 'load at ';
const unpackr = new Unpackr({ useRecords: false, int64AsType: 'number' });

/** A change carries its own time in its intent, so no thread has to be told it. */
export function stampedIntent(stampMs: number): string {
  return STAMP + stampMs.toFixed(3);
}

export const readMessage: Read = (payload, encoding) => {
  if (encoding === 'msgpack') return digestOf(unpackr.unpack(payload) as Message);
  const text = payload.toString();
  if (encoding === 'json') return digestOf(JSON.parse(text) as Message);
  const [, event, id, data] = /^event: (.*)\n(?:id: (.*)\n)?data: ([^]*)/.exec(text) ?? [];
  if (data === undefined) return { stampsMs: [] };
  return digestOf({ event, id, data: JSON.parse(data) as unknown } as Message);
};

export function digestOf({ event, id, data }: Message): Digest {
  switch (event) {
    case 'stream.ready':
    case 'stream.resync':
      return { event, id, stampsMs: [], cursor: Number(data.cursor) };
    case 'blackboard.snapshot':
      return { event, stampsMs: stampsOfPeers(data.blackboard.peers), version: data.version };
    case 'blackboard.patch': {
      const { base, version, upsert } = data;
      return { event, stampsMs: stampsOfPeers(upsert?.peers ?? []), base, version };
    }
    case 'blackboard.signals': {
      const after = Number(data.signals[0]?.cursor) - 1;
      const signals = { after, missed: 0, repeated: 0 };
      let cursor = after;
      for (const signal of data.signals) {
        const step = Number(signal.cursor) - cursor;
        if (step < 1) signals.repeated += 1;
        else [signals.missed, cursor] = [signals.missed + step - 1, cursor + step];
      }
      const announced = data.signals.filter(({ kind }) => kind === 'peer.announced');
      const stampsMs = stampsOf(announced.map(({ summary }) => summary));
      return { event, id, stampsMs, cursor, signals };
    }
    default:
      return { event, stampsMs: [] };
  }
}

function stampsOfPeers(peers: readonly Peer[]): number[] {
  const attached = peers.filter(({ presence }) => presence === 'attached');
  return stampsOf(attached.flatMap((peer) => peer.announcements.map(({ intent }) => intent)));
}

function stampsOf(texts: readonly string[]): number[] {
  return texts
    .filter((text) => text.startsWith(STAMP))
    .map((text) => Number(text.slice(STAMP.length)))
    .sort((left, right) => left - right);
}
