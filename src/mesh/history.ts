// Whether a store and a stream have the same history, and how the store catches up.
import type { StreamPosition } from '../store/replica.js';
import { Checkpoints, type Manifest } from './checkpoints.js';
import { permanentError } from './connection.js';
import { readMessage } from './format.js';
import type { JournalInfo, Streams } from './streams.js';

const REMEDY =
  'Join it from an empty data folder, or make this store a new board with `boardcast move`';

export function requireSameHistory(
  { names }: Streams,
  journal: JournalInfo | undefined,
  position: StreamPosition,
): JournalInfo {
  const stream = `the stream ${names.journalStream}`;
  if (!journal) {
    throw permanentError(
      `this store is a copy of a board on NATS, and ${stream} is not there. ` +
        'Check the URL and the name, or put the board back with `boardcast move`',
    );
  }
  if (journal.history !== position.history) {
    throw permanentError(`${stream} has another history than this store. ${REMEDY}`);
  }
  return journal;
}

/** The checkpoint that the store must be rebuilt from, unless the stream has all that it lacks. */
export async function checkpointNeeded(
  streams: Streams,
  journal: JournalInfo,
  position: StreamPosition,
): Promise<Manifest | undefined> {
  const { sequence, isPartial } = position;
  const name = streams.names.journalStream;
  if (!isPartial) {
    // A NATS that was restored, or lost its unsynced end, gives old sequences to new messages.
    const last = sequence > 0 ? await streams.journalMessage(sequence) : undefined;
    const isLost = last
      ? readMessage(last.data).id !== position.id
      : sequence > journal.lastSequence || (await isHole(streams, sequence));
    if (isLost) throw lostMessage(streams, sequence);
    if (sequence === journal.lastSequence) return undefined;
    const next = sequence + 1;
    if ((await streams.journalMessage(next)) || (await isHole(streams, next))) return undefined;
  }
  const checkpoint = await new Checkpoints(streams, journal.history).latest();
  if (checkpoint && (isPartial || checkpoint.position.sequence > sequence)) return checkpoint;
  throw permanentError(`what follows message ${sequence} is in neither ${name} nor a checkpoint`);
}

export function lostMessage({ names }: Streams, sequence: number): Error {
  return permanentError(
    `the stream ${names.journalStream} has another history than a store of this board: ` +
      `it has lost message ${sequence}. ${REMEDY}`,
  );
}

/**
 * Whether a sequence was spent on a message that a full account refused. A purge would have taken
 * all before it too, and a trim stays below a checkpoint. Of several replicas, another may hold it.
 */
export async function isHole(streams: Streams, seq: number): Promise<boolean> {
  if (seq === 0 || (await streams.journalMessage(seq))) return false;
  const journal = await streams.journalInfo();
  if (journal?.replicas !== 1 || journal.firstSequence >= seq) return false;
  const checkpoint = await new Checkpoints(streams, journal.history).latest();
  return (checkpoint?.position.sequence ?? 0) < seq;
}
