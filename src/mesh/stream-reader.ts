import { EventEmitter, once } from 'node:events';
import { AckPolicy, DeliverPolicy, type JsMsg } from '@nats-io/jetstream';
import { createInbox, nanos } from '@nats-io/transport-node';
import { type Entry, removalIn } from '../store/entry.js';
import type { SequencerOwner } from '../journal/sequencer.js';
import type { Replica, StreamPosition } from '../store/replica.js';
import { readMessage } from './format.js';
import { isHole, lostMessage } from './history.js';
import type { Streams } from './streams.js';

/** With this much waiting for the store, no more is read, and NATS's flow control holds the rest. */
const UNINGESTED_BYTES = 4 * 2 ** 20;
const CONSUMER_HEARTBEAT_MS = 30_000;

/** Reads the journal's stream from the store's position, and has each message ingested once. */
export class StreamReader {
  /** These two are never ahead of the state that commands are decided against. */
  #position: StreamPosition;
  readonly #lastOfTopic: Map<string, number>;
  /** Emits `commit`, and `next TOPIC` with the id of the commit's first message in that topic. */
  readonly #events = new EventEmitter();
  readonly #streams: Streams;
  readonly #replica: Replica;
  readonly #owner: SequencerOwner;
  #arrived: JsMsg[] = [];
  #arrivedBytes = 0;
  #ingesting: Promise<void> | undefined;
  #isStopped = false;

  constructor(streams: Streams, replica: Replica, owner: SequencerOwner) {
    this.#streams = streams;
    this.#replica = replica;
    this.#owner = owner;
    this.#position = replica.position as StreamPosition;
    this.#lastOfTopic = replica.lastSequences;
  }

  get position(): StreamPosition {
    return this.#position;
  }

  get isIngesting(): boolean {
    return this.#ingesting !== undefined;
  }

  lastOf(topic: string): number {
    return this.#lastOfTopic.get(topic) ?? 0;
  }

  /** Resolves with the id of the topic's next message once that is ingested; '' if it was skipped. */
  nextOf(topic: string): Promise<string> {
    return new Promise((resolve) => this.#events.once(`next ${topic}`, resolve));
  }

  async reach(sequence: number): Promise<void> {
    while (this.#position.sequence < sequence) await once(this.#events, 'commit');
  }

  /** Reads until the connection closes, or until it calls `fail`. */
  async follow(fail: (error: unknown) => void): Promise<void> {
    const { manager, client, names } = this.#streams;
    const { sequence, id } = this.#position;
    const { config } = await manager.consumers.add(names.journalStream, {
      deliver_subject: createInbox(),
      deliver_policy: DeliverPolicy.StartSequence,
      opt_start_seq: Math.max(1, sequence),
      ack_policy: AckPolicy.None,
      flow_control: true,
      idle_heartbeat: nanos(CONSUMER_HEARTBEAT_MS),
      mem_storage: true,
      num_replicas: 1,
    });
    const consumer = await client.consumers.getBoundPushConsumer({
      deliver_subject: config.deliver_subject as string,
    });
    let delivered = 0;
    for await (const message of await consumer.consume()) {
      if (message.info.deliverySequence !== ++delivered) throw new Error('a delivery was lost');
      // The last message is read again, since any replica may be the one that serves this consumer.
      if (message.seq === sequence) {
        if (readMessage(message.data).id === id) continue;
        throw new Error(`one of its replicas has another message ${sequence} than this store`);
      }
      this.#arrived.push(message);
      this.#arrivedBytes += message.data.length;
      this.#ingesting ??= this.#ingestArrived().catch(fail);
      if (this.#arrivedBytes >= UNINGESTED_BYTES) await this.#ingesting;
      if (this.#isStopped) return;
    }
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await this.#ingesting;
  }

  async #ingestArrived(): Promise<void> {
    // Messages that came in one read of the socket share a commit.
    await new Promise(setImmediate);
    while (this.#arrived.length > 0 && !this.#isStopped) {
      const messages = this.#arrived;
      [this.#arrived, this.#arrivedBytes] = [[], 0];
      await this.#ingest(await this.#streams.stillStored(messages));
    }
    this.#ingesting = undefined;
  }

  async #ingest(messages: JsMsg[]): Promise<void> {
    const streams = this.#streams;
    const position = { ...this.#position };
    const lasts = new Map<string, number>();
    const firstIds = new Map<string, string>();
    const entries: Entry[] = [];
    const removed = new Set<string>();
    for (const [index, { seq, subject, data }] of messages.entries()) {
      if (seq !== position.sequence + 1 && !(await isHole(streams, position.sequence + 1))) break;
      const topic = streams.names.topicOf(subject);
      const message = readMessage(data);
      const last = lasts.get(topic) ?? this.lastOf(topic);
      // NATS checks this too, but a cluster may accept several that are in flight together.
      const isValid = message.after === last;
      if (isValid && removed.has(topic)) {
        // What a removed project leaves is erased between two commits.
        const later = messages.splice(index);
        this.#arrived = [...later, ...this.#arrived];
        for (const { data } of later) this.#arrivedBytes += data.length;
        break;
      }
      if (isValid) {
        for (const entry of message.entries) entries.push(entry);
        if (message.entries.some(removalIn)) removed.add(topic);
      } else if (message.after !== undefined) {
        // If the sender and this store differ by a hole, one of them has ingested what was in it.
        const later = Math.max(message.after, last);
        if (later < seq && (await isHole(streams, later))) throw lostMessage(streams, later);
      }
      if (!firstIds.has(topic)) firstIds.set(topic, isValid ? message.id : '');
      lasts.set(topic, seq);
      Object.assign(position, { sequence: seq, id: message.id });
      position.bytes += data.length;
    }
    await this.#owner.ingest(entries, this.#replica.writesFor(position, lasts));

    this.#position = position;
    for (const [topic, sequence] of lasts) this.#lastOfTopic.set(topic, sequence);
    for (const [topic, id] of firstIds) this.#events.emit(`next ${topic}`, id);
    this.#events.emit('commit');
    if (messages.some(({ seq }) => seq > position.sequence)) {
      throw new Error(`message ${position.sequence + 1} was not delivered`);
    }
  }
}
