import { getOrCreate, unique } from '../common/collections.js';
import { finish, type Work } from '../common/scheduler.js';
import { BOARD, JOURNAL, MONITOR } from '../contracts/actors.js';
import type { ProjectCut } from '../contracts/changes.js';
import { BoardcastError } from '../protocol/errors.js';
import type { Message, Trigger } from '../protocol/messages.js';
import type { Output } from '../protocol/operations/index.js';
import { idOf, positionOf } from '../protocol/position.js';
import type { Signal, Sources } from '../protocol/rows.js';
import type { TopicOf } from '../protocol/streams.js';
import { BlackboardState, type Form, type Paging } from './blackboard-state.js';
import {
  type Chunk,
  type Producer,
  type ProducerContext,
  readyMessage,
  type Request,
} from './producer.js';

type BlackboardTopic = TopicOf<'blackboard'>;

/** A replay is cut at multiples of this, so followers with different cursors share most of it. */
const SIGNALS_PER_BLOCK = 100;

/** What the live subscribers have not heard yet. A read between two passes ends a patch early. */
class Batch {
  trigger: Trigger = 'refresh';
  readonly patches: Record<Form, Message>[] = [];
  readonly signals: Signal[] = [];
  signalsMessage: Message | undefined;
}

/**
 * The state, the signals and the cursor move on together, in rounds. A round is nearly always over
 * at once. One that has a long queue to show in full is done in slices, between other projects'
 * passes, and until it ends this project stands where it stood.
 */
export class BlackboardProducer implements Producer<BlackboardTopic> {
  readonly #context: ProducerContext;
  readonly #project: string;
  readonly #state: BlackboardState;
  /** The snapshots of the current version, by the form and trigger that they were asked under. */
  readonly #snapshots = new Map<`${Form} ${Trigger}`, Message>();
  /** Those that the next round takes in. */
  #cuts: ProjectCut[] = [];
  #slowRound: Promise<void> | undefined;
  /** The requests that have sat out a round that began after they came. */
  readonly #waited = new WeakSet<Request<BlackboardTopic>>();
  /** What the last round was given, beside its cuts. */
  #shown: { health: Sources; inFull: boolean } | undefined;
  #fullReads = 0;
  #epoch: string | undefined;
  #cursor = 0;
  #gathering = new Batch();
  #batch = new Batch();

  constructor(context: ProducerContext, { project }: BlackboardTopic) {
    this.#context = context;
    this.#project = project;
    this.#state = new BlackboardState(project);
    for (const source of [BOARD, JOURNAL]) context.ref(source).watch(project, 'rows');
  }

  get isOpen(): boolean {
    return this.#epoch !== undefined;
  }

  get isWorthKeeping(): boolean {
    return this.#state.version > 0;
  }

  take(cut: ProjectCut): void {
    this.#cuts.push(cut);
  }

  /** All the rows of both sources have been taken. Nobody need hear of what came before. */
  open(): void {
    // Without a cut, the monitor has died before it sent anything.
    if (this.isOpen || this.#cuts.length === 0) return;
    finish(this.#round(false));
    this.#gathering = new Batch();
  }

  advance(): boolean {
    if (!this.isOpen) return false;
    this.#startRound();
    [this.#batch, this.#gathering] = [this.#gathering, new Batch()];
    return true;
  }

  batch({ state, form, signals: wantsSignals }: BlackboardTopic): Chunk | undefined {
    const { trigger, patches, signals } = this.#batch;
    const messages = state === 'patch' ? patches.map((patch) => patch[form]) : [];
    if (patches.length > 0 && state === 'snapshot') messages.push(this.#snapshot(form, trigger));
    if (signals.length > 0 && wantsSignals) {
      messages.push((this.#batch.signalsMessage ??= this.#signalsMessage('change', signals)));
    }
    return messages.length > 0 ? { messages, position: this.#id(this.#cursor) } : undefined;
  }

  async pages(requests: Request<BlackboardTopic>[]): Promise<(Chunk | undefined)[]> {
    const isBehind = this.#slowRound !== undefined;
    const early = new Set(requests.filter((it) => !this.#waited.delete(it) && isBehind));
    if (early.size > 0) void this.#askAgainLater([...early]);
    const pages = (await this.#pagesNow(requests.filter((it) => !early.has(it)))).values();
    return requests.map((it) => (early.has(it) ? undefined : pages.next().value));
  }

  async read(form: Form, paging?: Paging): Promise<Output<'blackboard/get'>> {
    this.#requireEpoch();
    if (form === 'full') this.#fullReads += 1;
    await this.#catchUp();
    if (form === 'full') this.#fullReads -= 1;
    const [epoch, cursor] = [this.#requireEpoch(), String(this.#cursor)];
    const state = this.#state;
    const shown = paging ? state.page(form, paging) : { blackboard: state.snapshot(form) };
    return { epoch, cursor, version: state.version, ...shown };
  }

  stop(): void {
    for (const source of [BOARD, JOURNAL]) this.#context.ref(source).unwatch(this.#project, 'rows');
  }

  /** Resolves when the state holds all that had been taken before this call. */
  async #catchUp(): Promise<void> {
    await this.#slowRound;
    this.#startRound();
    await this.#slowRound;
  }

  async #askAgainLater(requests: Request<BlackboardTopic>[]): Promise<void> {
    await this.#catchUp();
    for (const request of requests) this.#waited.add(request);
    this.#context.askAgain(requests);
  }

  #startRound(): void {
    if (this.#slowRound || this.#isUpToDate()) return;
    const { scheduler, wake } = this.#context;
    const round = scheduler.run(this.#project, () => this.#round(this.#isWantedInFull()));
    this.#slowRound = round?.then(() => {
      this.#slowRound = undefined;
      wake();
    });
  }

  #isUpToDate(): boolean {
    const shown = this.#shown;
    if (this.#cuts.length > 0 || shown?.health !== this.#context.health()) return false;
    return shown.inFull || !this.#isWantedInFull();
  }

  #isWantedInFull(): boolean {
    const isFollowed = this.#context.topics().some((it) => 'form' in it && it.form === 'full');
    return isFollowed || this.#fullReads > 0;
  }

  *#round(inFull: boolean): Work<undefined> {
    const cuts = this.#cuts;
    this.#cuts = [];
    const health = this.#context.health();
    this.#shown = { health, inFull };
    const patches = yield* this.#state.update(cuts, health, inFull);
    const batch = this.#gathering;
    for (const { changes, signals, epoch, head } of cuts) {
      if (changes.some(({ written }) => written)) batch.trigger = 'change';
      for (const signal of signals) batch.signals.push(signal);
      [this.#epoch, this.#cursor] = [epoch, head];
    }
    if (!patches) return;
    const messageOf = (form: Form): Message => ({
      event: 'blackboard.patch',
      data: { trigger: batch.trigger, ...patches[form] },
    });
    const brief = messageOf('brief');
    batch.patches.push({ brief, full: patches.full === patches.brief ? brief : messageOf('full') });
    this.#snapshots.clear();
  }

  async #pagesNow(requests: Request<BlackboardTopic>[]): Promise<Chunk[]> {
    // A read may move the producer on while the monitor is asked, so the state is taken now.
    const head = this.#cursor;
    const live = { position: this.#id(head), live: true };
    const snapshots = requests.map(({ channel: { topic } }) =>
      topic.state === 'none' ? [] : [this.#snapshot(topic.form, 'connect')],
    );
    const positions = unique(requests.flatMap(({ position }) => position ?? []));
    const replay =
      positions.length > 0 &&
      (await this.#context.ref(MONITOR).replay(this.#project, positions.map(positionOf), head));
    const verdicts = new Map(replay ? positions.map((id, at) => [id, replay.verdicts[at]]) : []);
    const blocks = new Map<number, Message>();

    return requests.map(({ reason, position, channel: { topic } }, at) => {
      const verdict = verdicts.get(position ?? '') ?? head;
      const cursor = typeof verdict === 'number' ? verdict : head;
      const messages: Message[] = [];
      if (reason === 'connect')
        messages.push(readyMessage(this.#context, this.#requireEpoch(), cursor));
      if (typeof verdict === 'string') messages.push(this.#resync(verdict, head));
      messages.push(...(snapshots[at] ?? []));
      if (topic.signals && replay)
        messages.push(...this.#replay(replay.signals, cursor, head, blocks));
      return { ...live, messages };
    });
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

  #snapshot(form: Form, trigger: Trigger): Message {
    return getOrCreate(this.#snapshots, `${form} ${trigger}`, (): Message => {
      const [version, blackboard] = [this.#state.version, this.#state.snapshot(form)];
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
