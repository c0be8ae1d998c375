import { DiscardPolicy, JetStreamApiCodes, JetStreamApiError } from '@nats-io/jetstream';
import { jetstreamManager, StorageType } from '@nats-io/jetstream';
import type { JetStreamClient, JetStreamManager, StoredMsg } from '@nats-io/jetstream';
import type { JsMsg, StreamInfo } from '@nats-io/jetstream';
import { type NatsConnection, PermissionViolationError } from '@nats-io/transport-node';
import type { NatsSettings } from '../runtime/settings.js';
import { type Dialer, mismatch } from './dialer.js';
import { parsed } from './message.js';
import { Names } from './names.js';

/** Stands in the description of the journal's stream, so it is made, and lost, with the stream. */
export interface Identity {
  history: string;
  /** The epoch of every store that is a copy of it. */
  epoch: string;
  /** Its history began in a store that stood alone, so a checkpoint comes before its messages. */
  wasMoved?: boolean;
}

export interface Survey extends Identity {
  firstSequence: number;
  lastSequence: number;
  replicas: number;
  /** Infinity, if the stream has no limit. */
  maxBytes: number;
  bytes: number;
}

const { StreamNotFound, StreamWrongLastSequence, StreamWrongLastSequenceUnknown } =
  JetStreamApiCodes;

const ADVICE = new Map([
  [10_047, 'give NATS more storage, or lower --nats-max-bytes'],
  [10_074, 'more than one replica needs a NATS cluster'],
  [10_113, 'give a size with --nats-max-bytes'],
  [10_122, 'lower --nats-max-bytes'],
]);
/** No JetStream for the account, its limits, and subjects that another stream has. */
const LASTING_CODES = [10_002, 10_026, 10_027, 10_039, 10_065, 10_120];
const RECHECKS_AT_ONCE = 100;

function hasCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof JetStreamApiError && codes.includes(error.code);
}

/** Whether NATS will go on refusing until its operator acts, unlike a cluster in an election. */
export function isLasting(error: unknown): boolean {
  if (error instanceof PermissionViolationError || hasCode(error, ...LASTING_CODES)) return true;
  return error instanceof Error && isLasting(error.cause);
}

/** A board's two streams, over one connection. */
export class Streams {
  readonly connection: NatsConnection;
  readonly names: Names;
  readonly manager: JetStreamManager;
  readonly client: JetStreamClient;
  /**
   * Before 2.10.12, NATS stores a message that overfills the account, may deliver it, and then
   * deletes it. This is the room left until then: Infinity on a later NATS or without a limit,
   * and NaN without the permission to ask.
   */
  safeBytes = Infinity;
  readonly #settings: NatsSettings;

  private constructor(
    connection: NatsConnection,
    manager: JetStreamManager,
    settings: NatsSettings,
  ) {
    this.connection = connection;
    this.names = new Names(settings.board);
    this.manager = manager;
    this.client = manager.jetstream();
    this.#settings = settings;
  }

  static async open(dialer: Dialer, settings: NatsSettings): Promise<Streams> {
    const connection = await dialer.dial();
    if (!connection.info?.jetstream) {
      await connection.close();
      throw mismatch('this NATS server runs without JetStream: start it with --jetstream');
    }
    const options = { checkAPI: false, timeout: settings.timeoutMs };
    return new Streams(connection, await jetstreamManager(connection, options), settings);
  }

  async readAccount(): Promise<void> {
    const version = this.connection.info?.version ?? '';
    const isOld = version.localeCompare('2.10.12', 'en', { numeric: true }) < 0;
    if (!isOld || Number.isNaN(this.safeBytes)) return;
    const account = await this.manager.getAccountInfo().catch((error: unknown) => {
      if (!isLasting(error)) throw error;
      this.safeBytes = NaN;
    });
    if (!account) return;
    const limited = [account, ...Object.values(account.tiers ?? {})].filter(
      ({ limits }) => limits.max_storage > 0,
    );
    this.safeBytes = Math.min(...limited.map((one) => one.limits.max_storage - one.storage));
  }

  /** Leaves out the messages that a full account has deleted since they were delivered. */
  async stillStored(messages: JsMsg[]): Promise<JsMsg[]> {
    if (this.safeBytes === Infinity) return messages;
    const found: unknown[] = [];
    while (found.length < messages.length) {
      const reads = messages
        .slice(found.length, found.length + RECHECKS_AT_ONCE)
        .map(async ({ seq }) => (await this.message(this.names.journalStream, { seq }))?.seq);
      found.push(...(await Promise.all(reads)));
    }
    return messages.filter((_, index) => found[index]);
  }

  /** The journal's stream as it stands, if there is one. */
  async survey(): Promise<Survey | undefined> {
    const name = this.names.journalStream;
    const info = await this.#info(name);
    if (!info) return undefined;
    const identity = parsed<Identity>(Buffer.from(info.config.description ?? ''));
    if (!identity?.history) throw mismatch(`the stream ${name} was not made by Boardcast`);
    if (info.cluster?.replicas && !info.cluster.leader) throw new Error(`${name} has no leader`);
    const { first_seq: firstSequence, last_seq: lastSequence, bytes } = info.state;
    const { num_replicas: replicas, max_bytes: limit } = info.config;
    const maxBytes = limit > 0 ? limit : Infinity;
    return { ...identity, firstSequence, lastSequence, replicas, maxBytes, bytes };
  }

  /** Each replica of an old NATS decides alone which messages overfill the account. */
  async warningFor(replicas: number): Promise<string | undefined> {
    await this.readAccount();
    if (replicas === 1 || !Number.isFinite(this.safeBytes)) return undefined;
    return (
      `replicas on NATS ${this.connection.info?.version} lose writes when their account fills ` +
      "up: upgrade NATS to 2.10.12 or later, or lift the account's storage limit"
    );
  }

  /** Returns the stream that then stands, which is another's if that came first. */
  async createJournal(identity: Identity): Promise<Survey> {
    await this.#create(this.names.journalStream, this.names.journal('>'), JSON.stringify(identity));
    const survey = await this.survey();
    if (!survey) throw new Error(`${this.names.journalStream} was deleted as it was made`);
    return survey;
  }

  createCheckpoints(): Promise<void> {
    const description = `What rebuilds a server once ${this.names.journalStream} is trimmed`;
    return this.#create(this.names.checkpointStream, this.names.checkpoint('>'), description);
  }

  async message(
    stream: string,
    query: { seq: number } | { last_by_subj: string },
  ): Promise<StoredMsg | undefined> {
    try {
      return (await this.manager.streams.getMessage(stream, query)) ?? undefined;
    } catch (error) {
      if (hasCode(error, StreamNotFound)) return undefined;
      throw error;
    }
  }

  /**
   * Returns the message's sequence, or nothing if the subject's last one was not `after`. On a
   * cluster, two that race may both be stored, and 0 is never checked.
   */
  async publishAfter(subject: string, after: number, value: unknown): Promise<number | undefined> {
    try {
      // A 2.9 cluster that has refused an expected 0 numbers its replicas apart at a restart.
      const expect = after > 0 ? { lastSubjectSequence: after } : {};
      return (await this.client.publish(subject, JSON.stringify(value), { expect })).seq;
    } catch (error) {
      if (hasCode(error, StreamWrongLastSequence, StreamWrongLastSequenceUnknown)) return undefined;
      throw error;
    }
  }

  /**
   * Deletes a topic's messages before a sequence. A node of a 2.9 cluster that restarts replays
   * this as if it had been for every message that the stream then held.
   */
  async trimJournal(topic: string, seq: number): Promise<void> {
    const filter = this.names.journal(topic);
    // NATS takes 0 and 1 for "no bound", and would delete everything.
    if (seq > 1) await this.manager.streams.purge(this.names.journalStream, { seq, filter });
  }

  /** One message at a time, since the replay of a purge would take the newest checkpoint too. */
  async deleteCheckpointsThrough(last: number): Promise<void> {
    const first = (await this.#info(this.names.checkpointStream))?.state.first_seq ?? Infinity;
    for (let seq = first; seq <= last; seq += 1) await this.deleteFromCheckpoints(seq);
  }

  async deleteFromCheckpoints(seq: number): Promise<void> {
    const name = this.names.checkpointStream;
    await this.manager.streams.deleteMessage(name, seq, false).catch((error: unknown) => {
      // Another server may have deleted it. If not, the next checkpoint will.
      if (!(error instanceof JetStreamApiError)) throw error;
    });
  }

  async #info(name: string): Promise<StreamInfo | undefined> {
    try {
      return await this.manager.streams.info(name);
    } catch (error) {
      if (hasCode(error, StreamNotFound)) return undefined;
      throw error;
    }
  }

  async #create(name: string, subject: string, description: string): Promise<void> {
    if (await this.#info(name)) return;
    // A board that exists is only warned, and still gets its checkpoints.
    const warning = await this.warningFor(this.#settings.replicas);
    if (warning && !(await this.#info(this.names.journalStream))) throw mismatch(warning);
    try {
      await this.manager.streams.add({
        name,
        description,
        subjects: [subject],
        storage: StorageType.File,
        // Should an account's limit be reached, new writes fail, and old ones stay.
        discard: DiscardPolicy.New,
        num_replicas: this.#settings.replicas,
        max_bytes: this.#settings.maxBytes ?? -1,
      });
    } catch (error) {
      if (await this.#info(name)) return;
      const advice = error instanceof JetStreamApiError && ADVICE.get(error.code);
      throw advice ? mismatch(`NATS won't create ${name} (${error.message}): ${advice}`) : error;
    }
  }
}
