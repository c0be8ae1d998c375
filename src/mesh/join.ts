import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { CreateLog } from '../journal/log.js';
import type { Replica } from '../journal/store/replica.js';
import { BoardcastError } from '../protocol/errors.js';
import { log } from '../runtime/log.js';
import type { NatsSettings } from '../runtime/settings.js';
import { Checkpoints } from './checkpoints.js';
import { beatMsOf, Dialer, isMismatch, mismatch, reasonOf } from './dialer.js';
import { checkpointNeeded, requireSameHistory, startOf } from './history.js';
import { StreamLog } from './stream-log.js';
import { isLasting, Streams } from './streams.js';

/** How long a server with an empty store waits for a cluster that has no leader yet. */
const ELECTION_MS = 30_000;

/**
 * Makes the store one that can go on from the stream, before the journal reads it. A store that
 * has done so before needs no NATS to start: it serves reads, and catches up when it can.
 */
export async function join(replica: Replica, settings: NatsSettings): Promise<CreateLog> {
  if (!replica.position && !replica.isBlank) {
    throw mismatch(
      'this store has a history of its own: put it on NATS with `boardcast move --nats URL`, ' +
        'or join the board that is there from an empty data folder',
    );
  }
  await insistOnJoining(replica, settings);
  return (owner) => new StreamLog(owner, replica, settings);
}

async function insistOnJoining(replica: Replica, settings: NatsSettings): Promise<void> {
  const dialer = new Dialer(settings, 'joining');
  const deadlineMs = performance.now() + ELECTION_MS;
  for (let attempts = 0; ; attempts += 1) {
    let streams: Streams | undefined;
    try {
      streams = await Streams.open(dialer, settings);
      return await prepareStore(streams, replica, settings);
    } catch (error) {
      if (isMismatch(error)) throw error;
      if (replica.position && !replica.position.isPartial) return;
      const isHopeless =
        isLasting(error) || (!streams && attempts === 0) || performance.now() > deadlineMs;
      if (isHopeless) throw new BoardcastError('unavailable', reasonOf(error));
      if (attempts === 0) log(`waiting for JetStream: ${reasonOf(error)}`);
    } finally {
      void streams?.connection.close();
    }
    await sleep(beatMsOf(settings));
  }
}

async function prepareStore(
  streams: Streams,
  replica: Replica,
  { replicas }: NatsSettings,
): Promise<void> {
  const known = replica.position;
  const survey = known
    ? requireSameHistory(streams, await streams.survey(), known)
    : await streams.createJournal({ history: randomUUID(), epoch: replica.epoch });
  const warning = await streams.warningFor(survey.replicas);
  if (warning) log(warning);
  if (survey.replicas < replicas) {
    log(`the stream has only ${survey.replicas} of the ${replicas} replicas that were asked for`);
  }

  const checkpoints = new Checkpoints(streams, survey.history);
  // A trim may have left the first message, so that one says nothing of the rest.
  const isPartial = !known && (survey.wasMoved || (await checkpoints.latest()) !== undefined);
  const position = known ?? { ...startOf(survey), isPartial };
  const checkpoint = await checkpointNeeded(streams, survey, position);
  if (!known) await replica.begin(survey.epoch, position);
  if (!checkpoint) return;
  log(`rebuilding the store from the checkpoint at message ${checkpoint.position.sequence}`);
  await checkpoints.install(checkpoint, replica);
}
