import { DiscardPolicy, JetStreamApiCodes as Codes, JetStreamApiError } from '@nats-io/jetstream';
import { jetstreamManager, StorageType } from '@nats-io/jetstream';
import type { JetStreamClient, JetStreamManager, StoredMsg } from '@nats-io/jetstream';
import type { JsMsg, MsgRequest, StreamInfo } from '@nats-io/jetstream';
import { type NatsConnection, PermissionViolationError } from '@nats-io/transport-node';
import type { NatsSettings } from '../contracts/settings.js';
import { type Dialer, permanentError, unavailable } from './connection.js';
import { Names, parseJson } from './format.js';

/** Stored as the description of the journal's stream, so it is created and deleted with it. */
export interface StreamIdentity {
  history: string;
  /** The epoch of every store that is a copy of it. */
  epoch: string;
  /** Its history began in a standalone store, so a checkpoint comes before its messages. */
  wasMoved?: boolean;
}

export interface JournalInfo extends StreamIdentity {
  firstSequence: number;
  lastSequence: number;
  replicas: number;
  /** Infinity, if the stream has no limit. */
  maxBytes: number;
  bytes: number;
}

const { StreamNotFound, StreamWrongLastSequence, StreamWrongLastSequenceUnknown } = Codes;
const NOT_CLUSTERED = 10_074;
/** What a cluster answers while too few of its nodes are up, or have room. */
const TOO_FEW_NODES = [10_005, 10_023];
const CLUSTER_REPLICAS = 3;
const ADVICE = new Map([
  [10_047, 'give NATS more storage, or lower --nats-max-bytes'],
  [NOT_CLUSTERED, 'more than one replica needs a NATS cluster'],
  [10_113, 'give a size with --nats-max-bytes'],
  [10_120, 'the account allows another --nats-replicas'],
  [10_122, 'lower --nats-max-bytes'],
]);
/** No JetStream for the account, its limits, and subjects that another stream has. */
const REFUSAL_CODES = [10_002, 10_026, 10_027, 10_039, 10_065];
const RECHECKS_AT_ONCE = 100;

function hasCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof JetStreamApiError && codes.includes(error.code);
}

/** Resolves with nothing where NATS answers with one of the codes. */
function unless<Result>(request: Promise<Result>, ...codes: number[]): Promise<Result | undefined> {
  return request.catch((error: unknown) => {
    if (!hasCode(error, ...codes)) throw error;
    return undefined;
  });
}

/** Whether NATS will go on refusing until its operator acts, unlike a cluster in an election. */
export function isRefusal(error: unknown): boolean {
  if (error instanceof PermissionViolationError || hasCode(error, ...REFUSAL_CODES)) return true;
  return error instanceof Error && isRefusal(error.cause);
}

/** A board's two streams, over one connection. */
export class Streams {
  readonly connection: NatsConnection;
  readonly settings: NatsSettings;
  readonly names: Names;
  readonly manager: JetStreamManager;
  readonly client: JetStreamClient;
  /**
   * Before 2.10.12, NATS stores a message that overfills the account, may deliver it, and then
   * deletes it. This is the room left until then: Infinity on a later NATS or without a limit,
   * and NaN without the permission to ask.
   */
  safeBytes = Infinity;
  /** How many a new board gets. */
  replicas: number;

  constructor(connection: NatsConnection, manager: JetStreamManager, settings: NatsSettings) {
    this.connection = connection;
    this.names = new Names(settings.board);
    this.manager = manager;
    this.client = manager.jetstream();
    this.settings = settings;
    this.replicas = settings.replicas ?? (connection.info?.cluster ? CLUSTER_REPLICAS : 1);
  }

  static async open(dialer: Dialer): Promise<Streams> {
    const { settings } = dialer;
    const connection = await dialer.dial();
    if (!connection.info?.jetstream) {
      await connection.close();
      throw permanentError('this NATS server runs without JetStream: start it with --jetstream');
    }
    const options = { checkAPI: false, timeout: settings.timeoutMs };
    return new Streams(connection, await jetstreamManager(connection, options), settings);
  }

  async readAccount(): Promise<void> {
    const version = this.connection.info?.version ?? '';
    const isOld = version.localeCompare('2.10.12', 'en', { numeric: true }) < 0;
    if (!isOld || Number.isNaN(this.safeBytes)) return;
    const account = await this.manager.getAccountInfo().catch((error: unknown) => {
      if (!isRefusal(error)) throw error;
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
    const kept: JsMsg[] = [];
    for (let start = 0; start < messages.length; start += RECHECKS_AT_ONCE) {
      const batch = messages.slice(start, start + RECHECKS_AT_ONCE);
      const found = await Promise.all(batch.map(({ seq }) => this.journalMessage(seq)));
      kept.push(...batch.filter((_, index) => found[index]));
    }
    return kept;
  }

  /** The state of the journal's stream, if there is one. */
  async journalInfo(): Promise<JournalInfo | undefined> {
    const name = this.names.journalStream;
    const info = await this.#info(name);
    if (!info) return undefined;
    const identity = parseJson<StreamIdentity>(Buffer.from(info.config.description ?? ''));
    if (!identity?.history) throw permanentError(`the stream ${name} was not made by Boardcast`);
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
    const risk = 'before NATS 2.10.12, replicas lose writes when their account fills up';
    return `${risk}: upgrade NATS, or lift the account's storage limit`;
  }

  /** Returns the stream that then exists, which is another server's if that was first. */
  async createJournal(identity: StreamIdentity): Promise<JournalInfo> {
    await this.#create(this.names.journalStream, this.names.journal('>'), JSON.stringify(identity));
    const journal = await this.journalInfo();
    if (!journal) throw new Error(`${this.names.journalStream} was deleted as it was made`);
    return journal;
  }

  createCheckpoints(): Promise<void> {
    const description = `What rebuilds a server once ${this.names.journalStream} is trimmed`;
    return this.#create(this.names.checkpointStream, this.names.checkpoint('>'), description);
  }

  async message(stream: string, query: MsgRequest): Promise<StoredMsg | undefined> {
    const found = await unless(this.manager.streams.getMessage(stream, query), StreamNotFound);
    return found ?? undefined;
  }

  journalMessage(seq: number): Promise<StoredMsg | undefined> {
    return this.message(this.names.journalStream, { seq });
  }

  /**
   * Returns the message's sequence, or nothing if the subject's last one was not `after`. On a
   * cluster, two that race may both be stored, and 0 is never checked.
   */
  async publishAfter(subject: string, after: number, value: unknown): Promise<number | undefined> {
    // A 2.9 cluster that has refused an expected 0 numbers its replicas apart at a restart.
    const expect = after > 0 ? { lastSubjectSequence: after } : {};
    const sent = this.client.publish(subject, JSON.stringify(value), { expect });
    return (await unless(sent, StreamWrongLastSequence, StreamWrongLastSequenceUnknown))?.seq;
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

  #info(name: string): Promise<StreamInfo | undefined> {
    return unless(this.manager.streams.info(name), StreamNotFound);
  }

  async #create(name: string, subject: string, description: string): Promise<void> {
    if (await this.#info(name)) return;
    // A board that exists is only warned, and still gets its checkpoints.
    const journal = (await this.#info(this.names.journalStream))?.config;
    const warning = !journal && (await this.warningFor(this.replicas));
    if (warning) throw permanentError(`${warning}, or give --nats-replicas 1`);
    const replicas = journal?.num_replicas ?? this.replicas;
    try {
      await this.manager.streams.add({
        name,
        description,
        subjects: [subject],
        storage: StorageType.File,
        // Should an account's limit be reached, new writes fail, and old ones stay.
        discard: DiscardPolicy.New,
        num_replicas: replicas,
        max_bytes: journal?.max_bytes ?? this.settings.maxBytes ?? -1,
      });
    } catch (error) {
      if (await this.#info(name)) return;
      if (!(error instanceof JetStreamApiError)) throw error;
      // A lone server names a cluster too, if it is a leaf of another.
      if (error.code === NOT_CLUSTERED && this.settings.replicas === undefined && !journal) {
        this.replicas = 1;
        return this.#create(name, subject, description);
      }
      const failure = `can't create ${name} (${error.message})`;
      if (TOO_FEW_NODES.includes(error.code) && replicas > 1) {
        throw unavailable(
          `${failure}: it needs ${replicas} nodes with room, or a lower --nats-replicas`,
        );
      }
      throw ADVICE.has(error.code)
        ? permanentError(`${failure}: ${ADVICE.get(error.code)}`)
        : error;
    }
  }
}
