import { randomUUID } from 'node:crypto';
import type { Replica } from '../journal/store/replica.js';
import { BoardcastError } from '../protocol/errors.js';
import { randomWord } from '../runtime/random.js';
import type { NatsSettings } from '../runtime/settings.js';
import { Checkpoints } from './checkpoints.js';
import { Dialer, mismatch, reasonOf } from './dialer.js';
import { startOf } from './history.js';
import { type Identity, Streams } from './streams.js';

/** Makes a store the beginning of a new board on NATS. Returns false if it is that board already. */
export async function moveOntoNats(replica: Replica, settings: NatsSettings): Promise<boolean> {
  const streams = await Streams.open(new Dialer(settings, 'moving'), settings);
  try {
    return await move(replica, streams);
  } catch (error) {
    throw error instanceof BoardcastError
      ? error
      : new BoardcastError('unavailable', reasonOf(error));
  } finally {
    await streams.connection.close();
  }
}

/**
 * The stream is made last, so no server joins a board whose beginning is missing. The store is
 * marked just before, so it never goes on alone behind that board's back. A move that was cut
 * short anywhere is finished by running it again.
 */
async function move(replica: Replica, streams: Streams): Promise<boolean> {
  const { epoch, position } = replica;
  if (position?.isPartial) throw mismatch('this store is half rebuilt, and holds no whole board');
  const standing = await streams.survey();
  if (standing && standing.history === position?.history) return false;
  if (standing) throw occupied(streams);

  // Other copies of an earlier stream may have served offsets that this one never reached.
  const identity: Identity = {
    history: randomUUID(),
    epoch: position?.sequence ? randomWord(Math.random, 12) : epoch,
    wasMoved: true,
  };
  const start = startOf(identity);
  await streams.createCheckpoints();
  await new Checkpoints(streams, identity.history).write(undefined, replica.copyAsStart(start));
  const { subjects } = replica;
  await replica.begin(identity.epoch, start);
  if ((await streams.createJournal(identity)).history === identity.history) return true;
  await replica.begin(epoch, position, subjects);
  throw occupied(streams);
}

function occupied({ names }: Streams): BoardcastError {
  return mismatch(
    `the stream ${names.journalStream} already holds a board with another history: ` +
      'give this one a name of its own with --nats-board',
  );
}
