// The two ways onto a board: a server joins it, or a standalone store is moved to begin it.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { log } from '../common/log.js';
import type { NatsSettings } from '../contracts/settings.js';
import type { CreateSequencer } from '../journal/sequencer.js';
import type { Replica } from '../store/replica.js';
import { randomWord } from '../protocol/names.js';
import { Checkpoints } from './checkpoints.js';
import {
  Dialer,
  heartbeatMsOf,
  isPermanent,
  permanentError,
  reasonOf,
  unavailable,
} from './connection.js';
import { checkpointNeeded, requireSameHistory } from './history.js';
import { StreamSequencer } from './sequencer.js';
import { type StreamIdentity, isRefusal, Streams } from './streams.js';

/** How long a server with an empty store waits for a cluster that has no leader yet. */
const ELECTION_MS = 30_000;
const START = { sequence: 0, id: '', bytes: 0 };

/**
 * Prepares the store to continue from the stream, before the journal reads it. A store that
 * has joined before needs no NATS to start: it serves reads, and catches up when it can.
 */
export async function join(replica: Replica, settings: NatsSettings): Promise<CreateSequencer> {
  if (!replica.position && !replica.isBlank) {
    throw permanentError(
      'this store has a history of its own: put it on NATS with `boardcast move --nats URL`, ' +
        'or join the board that is there from an empty data folder',
    );
  }
  const createSequencer: CreateSequencer = (owner) => new StreamSequencer(owner, replica, settings);
  const dialer = new Dialer(settings, 'joining');
  const deadlineMs = performance.now() + ELECTION_MS;
  for (let attempts = 0; ; attempts += 1) {
    let streams: Streams | undefined;
    try {
      streams = await Streams.open(dialer);
      await prepareStore(streams, replica);
      return createSequencer;
    } catch (error) {
      if (isPermanent(error)) throw error;
      if (replica.position && !replica.position.isPartial) return createSequencer;
      const isFinal = isRefusal(error) || (!streams && attempts === 0);
      if (isFinal || performance.now() > deadlineMs) throw unavailable(reasonOf(error));
      if (attempts === 0) log(`waiting for JetStream: ${reasonOf(error)}`);
    } finally {
      void streams?.connection.close();
    }
    await sleep(heartbeatMsOf(settings));
  }
}

async function prepareStore(streams: Streams, replica: Replica): Promise<void> {
  const { replicas } = streams;
  const stored = replica.position;
  const journal = stored
    ? requireSameHistory(streams, await streams.journalInfo(), stored)
    : await streams.createJournal({ history: randomUUID(), epoch: replica.epoch });
  const warning = await streams.warningFor(journal.replicas);
  if (warning) log(warning);
  if (journal.replicas < replicas) {
    const { journalStream, checkpointStream } = streams.names;
    log(
      `the board has ${journal.replicas} of ${replicas} replicas: ` +
        `run \`nats stream edit --replicas ${replicas}\` on ${journalStream} and ${checkpointStream}`,
    );
  }

  const checkpoints = new Checkpoints(streams, journal.history);
  // A trim may have left the first message, so that one says nothing of the rest.
  const isPartial = !stored && (journal.wasMoved || (await checkpoints.latest()) !== undefined);
  const position = stored ?? { ...START, history: journal.history, isPartial };
  const checkpoint = await checkpointNeeded(streams, journal, position);
  if (!stored) await replica.begin(journal.epoch, position);
  if (!checkpoint) return;
  log(`rebuilding the store from the checkpoint at message ${checkpoint.position.sequence}`);
  await checkpoints.install(checkpoint, replica);
}

/** Makes a store the beginning of a new board on NATS. Returns false if it is that board already. */
export async function moveOntoNats(replica: Replica, settings: NatsSettings): Promise<boolean> {
  const streams = await Streams.open(new Dialer(settings, 'moving'));
  try {
    return await move(replica, streams);
  } catch (error) {
    throw isPermanent(error) ? error : unavailable(reasonOf(error));
  } finally {
    await streams.connection.close();
  }
}

/**
 * The stream is made last, so no server joins a board whose beginning is missing. The store is
 * marked just before, so it takes no standalone write that the board would lack. A move that was
 * cut short anywhere is finished by running it again.
 */
async function move(replica: Replica, streams: Streams): Promise<boolean> {
  const { epoch, position } = replica;
  if (position?.isPartial) throw permanentError('this store is only half rebuilt');
  const existing = await streams.journalInfo();
  if (existing && existing.history === position?.history) return false;
  if (existing) throw nameTaken(streams);

  // Other copies of an earlier stream may have served offsets that this one never reached.
  const identity: StreamIdentity = {
    history: randomUUID(),
    epoch: position?.sequence ? randomWord(Math.random, 12) : epoch,
    wasMoved: true,
  };
  const start = { ...START, history: identity.history };
  await streams.createCheckpoints();
  await new Checkpoints(streams, identity.history).write(undefined, replica.dumpAsStart(start));
  const { lastSequences } = replica;
  await replica.begin(identity.epoch, start);
  if ((await streams.createJournal(identity)).history === identity.history) return true;
  await replica.begin(epoch, position, lastSequences);
  throw nameTaken(streams);
}

function nameTaken({ names }: Streams): Error {
  return permanentError(
    `the stream ${names.journalStream} already holds a board with another history: ` +
      'give this one a name of its own with --nats-board',
  );
}
