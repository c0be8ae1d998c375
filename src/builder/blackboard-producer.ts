import { BoardcastError } from '../protocol/errors.js';
import type { Message, Trigger } from '../protocol/messages.js';
import type { Output } from '../protocol/operations/index.js';
import { idOf, positionOf } from '../protocol/position.js';
import type { Signal } from '../protocol/rows.js';
import { getOrCreate } from '../runtime/collections.js';
import type { BlackboardTopic } from '../runtime/streams.js';
import {
  type Producer,
  type ProjectCut,
  readyMessage,
  type Request,
  type Segment,
  type Workshop,
} from './producer.js';
import { Projection } from './projection.js';

/** A replay is cut at multiples of this, so followers with different cursors share most of it. */
const SIGNALS_PER_BLOCK = 100;

interface News {
  trigger: Trigger;
  patch: Message | undefined;
  signals: Message | undefined;
}

export class BlackboardProducer implements Producer<BlackboardTopic> {
  readonly #workshop: Workshop;
  readonly #projection: Projection;
  /** The snapshot of the current version, for each trigger that it has been asked under. */
  readonly #snapshots = new Map<Trigger, Message>();
  #epoch: string | undefined;
  #cursor = 0;
  #news: News | undefined;

  constructor(workshop: Workshop) {
    this.#workshop = workshop;
    this.#projection = new Projection(workshop.project);
  }

  /** Until it is, a pass must read all of its project. */
  get isOpen(): boolean {
    return this.#epoch !== undefined;
  }

  get isWorthKeeping(): boolean {
    return this.#projection.version > 0;
  }

  advance({ board, journal, signals: report, sources }: ProjectCut): boolean {
    const wasOpen = this.isOpen;
    const changes = [...(board?.rows.values() ?? []), ...(journal?.rows.values() ?? [])];
    const patch = this.#projection.apply(changes, sources);
    if (patch) this.#snapshots.clear();
    if (report) [this.#epoch, this.#cursor] = [report.epoch, report.head];

    const trigger = board?.written || journal?.written ? 'change' : 'refresh';
    this.#news = {
      trigger,
      patch: patch && { event: 'blackboard.patch', data: { trigger, ...patch } },
      signals: report?.signals.length ? this.#signalsMessage('change', report.signals) : undefined,
    };
    return wasOpen;
  }

  batch(topic: BlackboardTopic): Segment | undefined {
    if (!this.#news) return undefined;
    const { trigger, patch, signals } = this.#news;
    const messages: Message[] = [];
    if (patch && topic.state === 'patch') messages.push(patch);
    if (patch && topic.state === 'snapshot') messages.push(this.#snapshot(trigger));
    if (signals && topic.signals) messages.push(signals);
    return messages.length > 0 ? { messages, position: this.#id() } : undefined;
  }

  async pages(requests: Request<BlackboardTopic>[]): Promise<Segment[]> {
    const { monitor, project } = this.#workshop;
    const live = { position: this.#id(), live: true };
    const positions = [...new Set(requests.flatMap(({ position }) => position ?? []))];
    const replay =
      positions.length > 0 && (await monitor.replay(project, positions.map(positionOf)));
    const verdicts = new Map(replay ? positions.map((id, at) => [id, replay.verdicts[at]]) : []);
    const blocks = new Map<number, Message>();

    return requests.map(({ reason, position, channel: { topic } }) => {
      const verdict = verdicts.get(position ?? '') ?? this.#cursor;
      const cursor = typeof verdict === 'number' ? verdict : this.#cursor;
      const messages: Message[] = [];
      if (reason === 'connect')
        messages.push(readyMessage(this.#workshop, this.#requireEpoch(), cursor));
      if (typeof verdict === 'string') messages.push(this.#resync(verdict));
      if (topic.state !== 'none') messages.push(this.#snapshot('connect'));
      if (topic.signals && replay) messages.push(...this.#replay(replay.signals, cursor, blocks));
      return { ...live, messages };
    });
  }

  read(): Output<'blackboard/get'> {
    const { version } = this.#projection;
    const blackboard = this.#projection.snapshot();
    return { epoch: this.#requireEpoch(), cursor: String(this.#cursor), version, blackboard };
  }

  /** `signals` end at the current cursor, and begin at or before `after`. */
  *#replay(signals: Signal[], after: number, blocks: Map<number, Message>): Iterable<Message> {
    const first = this.#cursor - signals.length;
    for (let from = after; from < this.#cursor;) {
      const end = from - (from % SIGNALS_PER_BLOCK) + SIGNALS_PER_BLOCK;
      const block = (): Signal[] => signals.slice(from - first, end - first);
      yield getOrCreate(blocks, from, () => this.#signalsMessage('connect', block()));
      from = end;
    }
  }

  #snapshot(trigger: Trigger): Message {
    return getOrCreate(this.#snapshots, trigger, (): Message => {
      const { version, blackboard } = this.read();
      return { event: 'blackboard.snapshot', data: { trigger, version, blackboard } };
    });
  }

  #signalsMessage(trigger: Trigger, signals: Signal[]): Message {
    const cursor = signals.at(-1)?.cursor ?? String(this.#cursor);
    const id = idOf(this.#requireEpoch(), cursor);
    return { event: 'blackboard.signals', id, data: { trigger, cursor, signals } };
  }

  #resync(reason: string): Message {
    const data = { reason, epoch: this.#requireEpoch(), cursor: String(this.#cursor) };
    return { event: 'stream.resync', id: this.#id(), data };
  }

  #id(): string {
    return idOf(this.#requireEpoch(), this.#cursor);
  }

  #requireEpoch(): string {
    if (this.#epoch !== undefined) return this.#epoch;
    throw new BoardcastError('unavailable', 'the monitor is not running');
  }
}
