import { getOrCreate, unique } from '../common/collections.js';
import { BOARD, JOURNAL, MONITOR } from '../contracts/actors.js';
import type { ProjectCut, RowChange } from '../contracts/changes.js';
import { BoardcastError } from '../protocol/errors.js';
import type { Message, Trigger } from '../protocol/messages.js';
import type { Output } from '../protocol/operations/index.js';
import { idOf, positionOf } from '../protocol/position.js';
import { Signal } from '../protocol/rows.js';
import type { TopicOf } from '../protocol/streams.js';
import {
  type Chunk,
  type Producer,
  type ProducerContext,
  readyMessage,
  type Request,
} from './producer.js';
import { Projection } from './projection.js';

type BlackboardTopic = TopicOf<'blackboard'>;

/** A replay is cut at multiples of this, so followers with different cursors share most of it. */
const SIGNALS_PER_BLOCK = 100;

/** What the live subscribers have not heard yet. A read between two passes ends a patch early. */
class News {
  trigger: Trigger = 'refresh';
  readonly patches: Message[] = [];
  readonly signals: Signal[] = [];
  signalsMessage: Message | undefined;
}

export class BlackboardProducer implements Producer<BlackboardTopic> {
  readonly #context: ProducerContext;
  readonly #project: string;
  readonly #projection: Projection;
  /** The snapshot of the current version, for each trigger that it has been asked under. */
  readonly #snapshots = new Map<Trigger, Message>();
  /** The newest state of each row that isn't in the projection yet. */
  readonly #unapplied = {
    board: new Map<string, RowChange>(),
    journal: new Map<string, RowChange>(),
  };
  #isOpen = false;
  #epoch: string | undefined;
  #cursor = 0;
  #gathering = new News();
  #news = new News();

  constructor(context: ProducerContext, { project }: BlackboardTopic) {
    this.#context = context;
    this.#project = project;
    this.#projection = new Projection(project);
    for (const source of [BOARD, JOURNAL]) context.ref(source).watch(project, 'rows');
  }

  get isOpen(): boolean {
    return this.#isOpen;
  }

  get isWorthKeeping(): boolean {
    return this.#projection.version > 0;
  }

  take({ changes, signals, epoch, head }: ProjectCut): void {
    for (const { source, whole, rows, written } of changes) {
      if (whole) this.#unapplied[source].clear();
      for (const row of rows) this.#unapplied[source].set(row.id, row);
      if (written) this.#gathering.trigger = 'change';
    }
    for (const signal of signals) this.#gathering.signals.push(signal);
    [this.#epoch, this.#cursor] = [epoch, head];
  }

  /** All the rows of both sources have been taken. What came before is no news to anybody. */
  open(): void {
    // Without an epoch the monitor has died before it sent anything.
    if (this.#isOpen || this.#epoch === undefined) return;
    this.#isOpen = true;
    this.#apply();
    this.#gathering = new News();
  }

  advance(): boolean {
    if (!this.#isOpen) return false;
    this.#apply();
    [this.#news, this.#gathering] = [this.#gathering, new News()];
    return true;
  }

  batch(topic: BlackboardTopic): Chunk | undefined {
    const { trigger, patches, signals } = this.#news;
    const messages = topic.state === 'patch' ? [...patches] : [];
    if (patches.length > 0 && topic.state === 'snapshot') messages.push(this.#snapshot(trigger));
    if (signals.length > 0 && topic.signals) {
      messages.push((this.#news.signalsMessage ??= this.#signalsMessage('change', signals)));
    }
    return messages.length > 0 ? { messages, position: this.#id(this.#cursor) } : undefined;
  }

  async pages(requests: Request<BlackboardTopic>[]): Promise<Chunk[]> {
    // A read may move the producer on while the monitor is asked, so the state is taken now.
    const head = this.#cursor;
    const live = { position: this.#id(head), live: true };
    const wantsState = requests.some(({ channel }) => channel.topic.state !== 'none');
    const snapshot = wantsState ? [this.#snapshot('connect')] : [];
    const positions = unique(requests.flatMap(({ position }) => position ?? []));
    const replay =
      positions.length > 0 &&
      (await this.#context.ref(MONITOR).replay(this.#project, positions.map(positionOf), head));
    const verdicts = new Map(replay ? positions.map((id, at) => [id, replay.verdicts[at]]) : []);
    const blocks = new Map<number, Message>();

    return requests.map(({ reason, position, channel: { topic } }) => {
      const verdict = verdicts.get(position ?? '') ?? head;
      const cursor = typeof verdict === 'number' ? verdict : head;
      const messages: Message[] = [];
      if (reason === 'connect')
        messages.push(readyMessage(this.#context, this.#requireEpoch(), cursor));
      if (typeof verdict === 'string') messages.push(this.#resync(verdict, head));
      if (topic.state !== 'none') messages.push(...snapshot);
      if (topic.signals && replay)
        messages.push(...this.#replay(replay.signals, cursor, head, blocks));
      return { ...live, messages };
    });
  }

  read(): Output<'blackboard/get'> {
    const epoch = this.#requireEpoch();
    this.#apply();
    const { version } = this.#projection;
    const blackboard = this.#projection.snapshot();
    return { epoch, cursor: String(this.#cursor), version, blackboard };
  }

  stop(): void {
    for (const source of [BOARD, JOURNAL]) this.#context.ref(source).unwatch(this.#project, 'rows');
  }

  #apply(): void {
    const { board, journal } = this.#unapplied;
    const patch = this.#projection.apply(
      [...board.values(), ...journal.values()],
      this.#context.health(),
    );
    board.clear();
    journal.clear();
    if (!patch) return;
    const { trigger, patches } = this.#gathering;
    patches.push({ event: 'blackboard.patch', data: { trigger, ...patch } });
    this.#snapshots.clear();
  }

  /** `signals` end at `head`, and begin at or before `after`. */
  *#replay(
    signals: Signal[],
    after: number,
    head: number,
    blocks: Map<number, Message>,
  ): Iterable<Message> {
    const first = head - signals.length;
    for (let from = after; from < head;) {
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
    const { cursor } = signals.at(-1) as Signal;
    return {
      event: 'blackboard.signals',
      id: this.#id(cursor),
      data: { trigger, cursor, signals },
    };
  }

  #resync(reason: string, head: number): Message {
    const data = { reason, epoch: this.#requireEpoch(), cursor: String(head) };
    return { event: 'stream.resync', id: this.#id(head), data };
  }

  #id(cursor: number | string): string {
    return idOf(this.#requireEpoch(), cursor);
  }

  #requireEpoch(): string {
    if (this.#epoch !== undefined) return this.#epoch;
    throw new BoardcastError('unavailable', 'the monitor is not running');
  }
}
