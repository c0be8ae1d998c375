import { statSync } from 'node:fs';
import { ignore } from '../common/log.js';
import { Scheduler, type Work } from '../common/scheduler.js';
import { Waits } from '../common/waits.js';
import { type Context, MONITOR } from '../contracts/actors.js';
import type { Part } from '../contracts/changes.js';
import type { JournalGauges } from '../contracts/counters.js';
import type {
  EncodedPage,
  EventPage,
  EventRange,
  LogId,
  Start,
  StartPosition,
} from '../contracts/feed.js';
import type { Encoding } from '../contracts/frames.js';
import { type Caller, handle, type Handlers, inText } from '../contracts/operations.js';
import { Outbox } from '../contracts/outbox.js';
import { asRefusal } from '../protocol/errors.js';
import type { Checked, OperationName } from '../protocol/operations/index.js';
import { ROOT } from '../protocol/position.js';
import { changesState } from '../protocol/routes.js';
import type { Sources } from '../protocol/rows.js';
import { dataFileOf } from '../store/folder.js';
import type { Store } from '../store/store.js';
import type { Decide, NewEvent } from './decision.js';
import type { Bulk } from './feed/bulk.js';
import { Feed } from './feed/feed.js';
import { removeProject } from './feed/rules.js';
import { Ledger } from './ledger.js';
import type { Project } from './project.js';
import { Reporter } from './reporter.js';
import type { Applied, Engine, Model, Rules, Service } from './rules.js';
import { type CreateSequencer, localSequencer, type Sequencer } from './sequencer.js';
import { StoreHealth } from './store-health.js';
import { Trimming } from './trimming.js';
import { Upkeep } from './upkeep.js';
import { Writer } from './writer.js';

/** What a server that is only a moment behind the others would say wrongly. */
const DOUBTFUL = new Set(['not_found', 'cursor_ahead']);

interface Input {
  project: string;
  agent?: string;
  requestId?: string;
  waitSeconds?: number;
}

type Look<Answer> = (project: Project) => Answer | Work<Answer>;

/**
 * The only writer of the store. It answers and publishes nothing before it is synced. All that reads
 * or changes a project takes its turn in that project's lane of one scheduler.
 */
export class Journal {
  protected readonly engine: Engine;
  readonly #model: Model;
  readonly #scheduler: Scheduler;
  readonly #ledger: Ledger;
  readonly #sequencer: Sequencer;
  readonly #outbox: Outbox;
  readonly #reporter: Reporter;
  readonly #writer: Writer;
  readonly #waits: Waits;
  readonly #upkeep: Upkeep;
  readonly #health: StoreHealth;
  readonly #bulk: Bulk;
  readonly #feed: Feed;
  readonly #services = new Map<Rules, Service>();
  readonly #handlers: Partial<Handlers<OperationName>> = {
    'events/list': (input) => this.#listEvents(ROOT, input),
    'graph-events/list': (input) => this.#listEvents(input.graph, input),
  };

  constructor(
    context: Context,
    model: Model,
    store: Store,
    bulk: Bulk,
    createSequencer: CreateSequencer = localSequencer,
  ) {
    const { clock, counters } = context;
    const scheduler = (this.#scheduler = new Scheduler(clock, context.sliceMs));
    const ledger = (this.#ledger = new Ledger(store, model, scheduler, (it) => this.#tellOf(it)));
    this.#model = model;
    this.#sequencer = createSequencer({
      ingest: (entries, also = []) => this.#watch(ledger.ingest(entries, also)),
      opened: async () => {
        await Promise.all(this.#eachService(async (it) => it.resume?.()));
      },
      interrupted: () => this.#eachService((it) => it.pause?.()),
      sourcesChanged: () => this.#outbox.healthChanged(),
      outdated: (reason) => void this.#dieOf(reason),
    });
    this.#outbox = new Outbox('journal', context, {
      rowsOf: (project) => this.#reporter.firstRowsOf(project),
      health: () => this.ping(),
    });
    this.#reporter = new Reporter(model, scheduler, ledger, this.#outbox);
    this.#waits = new Waits(clock);
    this.#writer = new Writer(context, scheduler, ledger, this.#sequencer, (project, events) =>
      this.#wake(project, events),
    );
    const trimming = new Trimming(
      this.#writer,
      model.rules.flatMap(({ spare = [] }) => spare),
    );
    this.#upkeep = new Upkeep(ledger, this.#sequencer, trimming, context);
    this.#health = new StoreHealth(ledger, clock, () => this.#outbox.healthChanged());
    this.#bulk = bulk;
    this.#feed = new Feed(store, bulk, counters, scheduler);
    this.engine = {
      context,
      outbox: this.#outbox,
      waits: this.#waits,
      projects: ledger.projects,
      write: (job) => this.#writer.submit(job),
      read: (project, look) => this.#read(project, look),
      readLatest: (project, look) => this.#readLatest(project, look),
    };
    for (const rules of model.rules) {
      const service = rules.service?.(this.engine);
      if (service) this.#services.set(rules, service);
      Object.assign(this.#handlers, service?.handlers);
    }
  }

  async start(): Promise<void> {
    await this.#sequencer.start();
  }

  neighbourUp(name: string): void {
    if (name === MONITOR.name) this.#outbox.reset();
  }

  perform(name: OperationName, json: unknown, caller: Caller): unknown {
    return inText(json, (input) => this.#perform(name, input as Input, caller));
  }

  watch(project: string, part: Part): void {
    void this.#scheduler.run(project, () => this.#outbox.watch(project, part));
  }

  unwatch(project: string, part: Part): void {
    void this.#scheduler.run(project, () => this.#outbox.unwatch(project, part));
  }

  rowsSent(projects: string[]): Promise<void> {
    return this.#reporter.rowsSent(projects);
  }

  async removeProject(input: Checked<'projects/remove'>): Promise<{ firstAtMs?: number }> {
    const { project, agent, requestId } = input;
    let isRepeat = true;
    const decide: Decide<unknown> = (state, context) => {
      isRepeat = false;
      return removeProject(state, input, context);
    };
    // Read now, since a later removal takes the receipt with it. Without one, the first is under way.
    const first = requestId && this.#ledger.store.receipt(project, agent, requestId);
    const firstAtMs = first ? first.tsMs : this.engine.context.clock.now();
    await this.#writer.submit({ project, decide, request: { name: 'projects/remove', input } });
    return isRepeat ? { firstAtMs } : {};
  }

  interruptWaits(): void {
    this.#waits.interrupt();
  }

  epoch(): string {
    return this.#ledger.store.epoch;
  }

  projects(): string[] {
    return this.#ledger.names();
  }

  locate(id: LogId, position: StartPosition): Start | Promise<Start> {
    return this.#readFrom(position, id.project, (it) => this.#feed.start(it.log(id.log), position));
  }

  readEvents(range: EventRange): EventPage {
    return this.#feed.read(range);
  }

  readEncodedPage(range: EventRange, encoding: Encoding): Promise<EncodedPage> {
    return this.#feed.readEncoded(range, encoding);
  }

  backUp(): Promise<string> {
    return this.#bulk.run('backUp', this.engine.context.settings.data);
  }

  async settle(): Promise<void> {
    await Promise.all(this.#eachService(async (it) => it.idle?.()));
    await this.#writer.idle();
    await this.#upkeep.idle();
  }

  ping(): Sources {
    return { ...this.#health.sources, ...this.#sequencer.sources };
  }

  async stop(): Promise<void> {
    this.#eachService((it) => it.pause?.());
    this.#waits.interrupt();
    this.#health.stop();
    await this.#sequencer.stop();
    await this.#writer.stop();
    await this.#upkeep.stop();
    await this.#bulk.close();
    await this.#ledger.store.close();
  }

  async dispose(): Promise<void> {
    await this.#sequencer.stop();
    await this.#bulk.close();
    await this.#ledger.exclusively(() => this.#ledger.store.close());
  }

  protected serviceOf<Own extends Service>(rules: Rules<Own>): Own {
    return this.#services.get(rules) as Own;
  }

  /** Costs the logs and their consumers. */
  protected storeGauges(): Pick<JournalGauges, 'consumerLag' | 'storeBytes'> {
    let consumerLag = 0;
    for (const { logs } of this.#ledger.projects.values()) {
      for (const { consumers, head } of logs) {
        for (const at of consumers.values()) consumerLag = Math.max(consumerLag, head.offset - at);
      }
    }
    const file = statSync(dataFileOf(this.engine.context.settings.data), { throwIfNoEntry: false });
    return { consumerLag, storeBytes: file?.size ?? 0 };
  }

  #perform(name: OperationName, input: Input, caller: Caller): unknown {
    const { project, waitSeconds } = input;
    if (waitSeconds) caller.signal = this.engine.context.signal();
    if (changesState(name))
      this.#outbox.requireRoom(() => this.#writer.hasAnswered(project, input));
    const query = this.#model.queries[name];
    const command = this.#model.commands[name];
    if (query) return this.#readConfirmed(project, (state) => query(state, input as never));
    if (!command) return handle(this.#handlers, name, input, caller);
    const decide: Decide<unknown> = (state, context) => command(state, input as never, context);
    // A retry may wait for only what is left of its time.
    const request = {
      name,
      input: waitSeconds === undefined ? input : { ...input, waitSeconds: undefined },
    };
    if (!waitSeconds) return this.#writer.submit({ project, decide, request, caller });
    return this.#waits.during({ project, waitSeconds }, caller, (wait) =>
      this.#writer.submit({ project, decide, request, caller, wait }),
    );
  }

  #read<Answer>(project: string, look: Look<Answer>): Answer | Promise<Answer> {
    return this.#scheduler.share(project, () => look(this.#ledger.project(project)));
  }

  #readLatest<Answer>(project: string, look: Look<Answer>): Answer | Promise<Answer> {
    const read = (): Answer | Promise<Answer> => this.#read(project, look);
    return this.#sequencer.catchUp?.().then(read) ?? read();
  }

  /** Answers from what is here, but refuses only once it has caught up with the other servers. */
  #readConfirmed<Answer>(project: string, look: Look<Answer>): Answer | Promise<Answer> {
    if (!this.#sequencer.catchUp) return this.#read(project, look);
    return (async () => this.#read(project, look))().catch((error: unknown) => {
      if (DOUBTFUL.has(asRefusal(error).code)) return this.#readLatest(project, look);
      throw error;
    });
  }

  /** A consumer may have committed through another server a moment ago. */
  #readFrom<Answer>(
    { consumer, after }: StartPosition,
    project: string,
    look: Look<Answer>,
  ): Answer | Promise<Answer> {
    const read = (): Answer | Promise<Answer> => this.#readConfirmed(project, look);
    if (consumer === undefined || after !== undefined) return read();
    return this.#sequencer.catchUp?.().catch(ignore).then(read) ?? read();
  }

  #listEvents(log: string, input: Checked<'events/list'>): string | Promise<string> {
    const listing = this.#readFrom(input, input.project, (project) =>
      this.#feed.listAsJson(project.log(log), input),
    );
    return listing as string | Promise<string>;
  }

  *#tellOf(applied: Applied): Work<void> {
    const { project, events, removed } = applied;
    yield* this.#reporter.report(applied);
    for (const service of this.#services.values()) service.applied?.(applied);
    if (!removed) return this.#wake(project.name, events);
    this.#waits.wakeAll(project.name);
    this.#upkeep.eraseIfDue();
  }

  #wake(project: string, events: readonly NewEvent[]): void {
    if (!this.#waits.has(project)) return;
    for (const event of events) this.#model.eachTopic(event, (it) => this.#waits.wake(project, it));
  }

  #eachService<Result>(act: (service: Service) => Result): Result[] {
    return Array.from(this.#services.values(), act);
  }

  /** The rejection ends the thread, and the supervisor starts a new journal. */
  async #dieOf(reason: string): Promise<never> {
    await this.stop();
    throw Object.assign(new Error(reason), { stack: reason });
  }

  #watch(ingested: Promise<void>): Promise<void> {
    ingested.then(
      () => this.#upkeep.checkpointIfDue(),
      (error: unknown) => this.#health.failed(error),
    );
    return ingested;
  }
}
