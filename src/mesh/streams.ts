import { DiscardPolicy, JetStreamApiCodes, JetStreamApiError } from '@nats-io/jetstream';
import { jetstreamManager, StorageType } from '@nats-io/jetstream';
import type { JetStreamClient, JetStreamManager, StoredMsg } from '@nats-io/jetstream';
import type { StreamInfo } from '@nats-io/jetstream';
import type { NatsConnection } from '@nats-io/transport-node';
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
  lastSequence: number;
  replicas: number;
}

const { StreamNotFound, StreamWrongLastSequence, StreamWrongLastSequenceUnknown } =
  JetStreamApiCodes;

const NOT_CLUSTERED = 10_074;

function hasCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof JetStreamApiError && codes.includes(error.code);
}

/** A board's two streams, over one connection. */
export class Streams {
  readonly connection: NatsConnection;
  readonly names: Names;
  readonly manager: JetStreamManager;
  readonly client: JetStreamClient;
  readonly #replicas: number;

  private constructor(
    connection: NatsConnection,
    manager: JetStreamManager,
    settings: NatsSettings,
  ) {
    this.connection = connection;
    this.names = new Names(settings.board);
    this.manager = manager;
    this.client = manager.jetstream();
    this.#replicas = settings.replicas;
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

  /** The journal's stream as it stands, if there is one. */
  async survey(): Promise<Survey | undefined> {
    const name = this.names.journalStream;
    const info = await this.#info(name);
    if (!info) return undefined;
    const identity = parsed<Identity>(Buffer.from(info.config.description ?? ''));
    if (!identity?.history) throw mismatch(`the stream ${name} was not made by Boardcast`);
    if (info.cluster?.replicas && !info.cluster.leader) throw new Error(`${name} has no leader`);
    return { ...identity, lastSequence: info.state.last_seq, replicas: info.config.num_replicas };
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
    const name = this.names.checkpointStream;
    const first = (await this.#info(name))?.state.first_seq ?? Infinity;
    for (let seq = first; seq <= last; seq += 1) {
      await this.manager.streams.deleteMessage(name, seq, false).catch((error: unknown) => {
        // Another server may have deleted it. If not, the next checkpoint will.
        if (!(error instanceof JetStreamApiError)) throw error;
      });
    }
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
    try {
      await this.manager.streams.add({
        name,
        description,
        subjects: [subject],
        storage: StorageType.File,
        // Should an account's limit be reached, new writes fail, and old ones stay.
        discard: DiscardPolicy.New,
        num_replicas: this.#replicas,
      });
    } catch (error) {
      if (hasCode(error, NOT_CLUSTERED))
        throw mismatch('more than one replica needs a NATS cluster');
      if (!(await this.#info(name))) throw error;
    }
  }
}
