// Whether a store and a stream tell the same story, and how the store gets to the stream's end.
import type { StreamPosition } from '../journal/store/replica.js';
import { type Checkpoint, Checkpoints } from './checkpoints.js';
import { mismatch } from './dialer.js';
import { readMessage } from './message.js';
import type { Identity, Streams, Survey } from './streams.js';

const WAYS_ON =
  'Join it from an empty data folder, or make this store a new board with `boardcast move`';

export function startOf({ history }: Identity): StreamPosition {
  return { history, sequence: 0, id: '', bytes: 0 };
}

export function requireSameHistory(
  { names }: Streams,
  survey: Survey | undefined,
  position: StreamPosition,
): Survey {
  const stream = `the stream ${names.journalStream}`;
  if (!survey) {
    throw mismatch(
      `this store is a copy of a board on NATS, and ${stream} is not there. ` +
        'Check the URL and the name, or put the board back with `boardcast move`',
    );
  }
  if (survey.history !== position.history) {
    throw mismatch(`${stream} has another history than this store. ${WAYS_ON}`);
  }
  return survey;
}

/** The checkpoint that the store must be rebuilt from, unless the stream has all that it lacks. */
export async function checkpointNeeded(
  streams: Streams,
  survey: Survey,
  position: StreamPosition,
): Promise<Checkpoint | undefined> {
  const { sequence, isPartial } = position;
  const name = streams.names.journalStream;
  if (!isPartial) {
    await requireNothingLost(streams, survey, position);
    if (sequence === survey.lastSequence) return undefined;
    if (await streams.message(name, { seq: sequence + 1 })) return undefined;
    if (await isHole(streams, sequence + 1)) return undefined;
  }
  const checkpoint = await new Checkpoints(streams, survey.history).latest();
  if (checkpoint && (isPartial || checkpoint.position.sequence > sequence)) return checkpoint;
  throw mismatch(`what follows message ${sequence} is in neither ${name} nor a checkpoint`);
}

/** A NATS that was restored, or lost its unsynced end, gives old sequences to new messages. */
async function requireNothingLost(
  streams: Streams,
  { lastSequence }: Survey,
  { sequence, id }: StreamPosition,
): Promise<void> {
  if (sequence === 0) return;
  const name = streams.names.journalStream;
  const last = await streams.message(name, { seq: sequence });
  if (last && readMessage(last.data).id === id) return;
  if (last || sequence > lastSequence || (await isHole(streams, sequence))) {
    throw lostMessage(streams, sequence);
  }
}

export function lostMessage({ names }: Streams, sequence: number): Error {
  return mismatch(
    `the stream ${names.journalStream} has another history than a store of this board: ` +
      `it has lost message ${sequence}. ${WAYS_ON}`,
  );
}

/**
 * Whether a sequence was spent on a message that a full account refused. A purge would have taken
 * all before it too, and a trim stays below a checkpoint. Of several replicas, another may hold it.
 */
export async function isHole(streams: Streams, seq: number): Promise<boolean> {
  if (await streams.message(streams.names.journalStream, { seq })) return false;
  const survey = await streams.survey();
  if (survey?.replicas !== 1 || survey.firstSequence >= seq) return false;
  const checkpoint = await new Checkpoints(streams, survey.history).latest();
  return (checkpoint?.position.sequence ?? 0) < seq;
}
