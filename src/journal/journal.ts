import { ignore } from '../common/log.js';
import { Scheduler } from '../common/scheduler.js';
import {
  type Context,
  GATEWAY,
  type GatewayRef,
  type JOURNAL,
  MONITOR,
} from '../contracts/actors.js';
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
import type { Area } from '../paths/area.js';
import { ofFirstAgents } from '../paths/overlaps.js';
import type { Checked, OperationName, Output, OwnedBy } from '../protocol/operations/index.js';
import type { StoredToken } from '../domain/tokens/schema.js';
import { ROOT } from '../protocol/position.js';
import { changesState } from '../protocol/routes.js';
import type { Claim, Sources } from '../protocol/rows.js';
import type { Actor } from '../runtime/index.js';
import { check } from '../domain/claims/check.js';
import { Leases } from '../domain/claims/leases.js';
import { Turns } from '../domain/claims/turns.js';
import { WaitingRoom } from '../domain/claims/waiting-room.js';
import { Confirming } from './confirming.js';
import type { Decide, Decision, DecisionContext } from './decision.js';
import { type Entry, slicesOf } from './entry.js';
import { type Bulk, Pool } from './feed/bulk.js';
import { Feed } from './feed/feed.js';
import { gaugesOf } from './gauges.js';
import { LongPolls } from '../domain/inbox/long-polls.js';
import { Ledger } from './ledger.js';
import { COMMANDS, QUERIES, removeProject } from './operations.js';
import type { Project } from './project.js';
import { Reporter } from './reporter.js';
import { type CreateSequencer, localSequencer, type Sequencer } from './sequencer.js';
import { openStore } from '../store/open.js';
import { Replica } from '../store/replica.js';
import { Store } from '../store/store.js';
import { StoreHealth } from './store-health.js';
import { TicketService } from '../domain/tickets/service.js';
import { TokenService } from '../domain/tokens/service.js';
import { Trimming } from '../domain/trimming.js';
import { Upkeep } from './upkeep.js';
import { jobFor, type Submission, Writer } from './writer.js';

/** The operations that need more than a project's state. */
type OwnOperation = Exclude<OwnedBy<'journal'>, keyof typeof COMMANDS | keyof typeof QUERIES>;

/** By the length of its JSON, a slice is this share of the weight that counts as long. */
const SLICE_SHARE = 1 / 128;

// The gateway checked the input against the operation's name, which the types can't carry this far.
const queries = QUERIES as Record<string, (project: Project, input: never) => unknown>;
const commands = COMMANDS as Record<
  string,
  (project: Project, input: never, context: DecisionContext) => Decision<unknown>
>;

/** With `join`, the store is one server's copy of a log that it shares with others. */
export async function openJournal(
  context: Context,
  join?: (replica: Replica) => Promise<CreateSequencer>,
): Promise<Journal> {
  const { settings, random } = context;
  const { tables } = await openStore(settings.data, random);
  try {
    const replica = new Replica(tables);
    if (!join) replica.requireLone();
    const createSequencer = await join?.(replica);
    // Joining other servers may have given the store their epoch.
    return new Journal(context, new Store(tables), new Pool(settings.data), createSequencer);
  } catch (error) {
    await tables.close();
    throw error;
  }
}

/** The only writer of the store. It answers and publishes nothing before it is synced. */
export class Journal implements Actor<typeof JOURNAL> {
  readonly #reads: Scheduler;
  readonly #ledger: Ledger;
  readonly #sequencer: Sequencer;
  readonly #confirming: Confirming;
  readonly #outbox: Outbox;
  readonly #reporter: Reporter;
  readonly #writer: Writer;
  readonly #leases: Leases;
  readonly #waitingRoom: WaitingRoom;
  readonly #turns: Turns;
  readonly #longPolls: LongPolls;
  readonly #tickets: TicketService;
  readonly #upkeep: Upkeep;
  readonly #health: StoreHealth;
  readonly #bulk: Bulk;
  readonly #folder: string;
  readonly #feed: Feed;
  readonly #tokenService: TokenService;
  readonly #gateway: GatewayRef;
  #tokensEnforced: Promise<void> = Promise.resolve();

  readonly #handlers: Handlers<OwnOperation> = {
    'events/list': (input) => this.#listEvents(ROOT, input),
    'graph-events/list': (input) => this.#listEvents(input.graph, input),
    'claims/acquire': (input, caller) => this.#acquire(input, caller),
    'claims/check': (input) =>
      this.#confirming.always(() =>
        check(this.#ledger.project(input.project), input, () => this.#writer.pause(input.project)),
      ),
    'messages/send': (input, caller) => this.#longPolls.send(input, caller),
    'inbox/list': (input, caller) => this.#longPolls.list(input, caller),
    'inbox/take': (input, caller) => this.#longPolls.take(input, caller),
    'tickets/import': (input, caller) => this.#tickets.import(input, caller),
    'tickets/take': (input) => this.#tickets.take(input),
    'tickets/remove': (input, caller) => this.#tickets.remove(input, caller),
    'tickets/list': (input) => this.#tickets.list(input),
    'tokens/create': (input) => this.#tokenService.create(input),
    'tokens/list': (input) => this.#tokenService.list(input),
    'tokens/revoke': (input) => this.#tokenService.revoke(input),
  };

  constructor(
    context: Context,
    store: Store,
    bulk: Bulk,
    createSequencer: CreateSequencer = localSequencer,
  ) {
    const { clock, counters, ref, settings } = context;
    this.#reads = new Scheduler(clock);
    this.#sequencer = createSequencer({
      ingest: (entries, also = []) => this.#watch(this.#ledger.ingest(entries, also, this.#record)),
      ingestInSlices: (entry) => {
        const slices = [...slicesOf(entry, context.longWeight * SLICE_SHARE)];
        const pause = (): Promise<void> => clock.yield();
        return this.#watch(this.#ledger.ingestInSlices(entry, slices, this.#record, pause));
      },
      opened: () => this.#resume(),
      interrupted: () => this.#leases.stop(),
      sourcesChanged: () => this.#outbox.healthChanged(),
      outdated: (reason) => void this.#dieOf(reason),
    });
    this.#confirming = new Confirming(this.#sequencer);
    this.#ledger = new Ledger(store, clock.now());
    this.#outbox = new Outbox('journal', context, {
      rowsOf: (project) => this.#reporter.firstRowsOf(project),
      health: () => this.ping(),
    });
    this.#reporter = new Reporter(this.#ledger, this.#outbox, clock);
    this.#writer = new Writer(this.#ledger, this.#sequencer, context, (project, events) =>
      this.#waitingRoom.foresee(project, events),
    );
    this.#leases = new Leases(clock, this.#writer, settings.nats?.clockSkewMs);
    this.#waitingRoom = new WaitingRoom(clock, this.#writer, (name) => this.#ledger.project(name));
    this.#turns = new Turns(this.#writer);
    this.#longPolls = new LongPolls(clock, this.#writer, (name) => this.#ledger.project(name));
    this.#tickets = new TicketService(this.#writer, (name) => this.#ledger.project(name));
    this.#upkeep = new Upkeep(this.#ledger, this.#sequencer, new Trimming(this.#writer), context);
    this.#tokenService = new TokenService(this.#ledger.tokens, async (job) => {
      const answer = await this.#writer.submit(job);
      await this.#tokensEnforced;
      return answer;
    });
    this.#gateway = ref(GATEWAY);
    this.#health = new StoreHealth(this.#ledger, clock, () => this.#outbox.healthChanged());
    this.#bulk = bulk;
    this.#folder = context.settings.data;
    this.#feed = new Feed(this.#ledger, bulk, counters);
  }

  async start(): Promise<void> {
    await this.#sequencer.start();
  }

  neighbourUp(name: string): void {
    if (name === MONITOR.name) this.#outbox.reset();
    // A journal before this one may have died between a commit and its telling.
    else this.#enforce(this.tokens());
  }

  perform(name: OperationName, json: unknown, caller: Caller): unknown {
    return inText(json, (input) => this.#route(name, input, caller));
  }

  #route(name: OperationName, input: unknown, caller: Caller): unknown {
    const submission = input as Submission;
    if (changesState(name)) this.#outbox.requireRoom(() => this.#writer.hasAnswered(submission));
    // A call that waits starts at once, or `abandon` could come before it.
    else if (caller.waitId === undefined) {
      const { project } = submission;
      return this.#afterLongWrite(project, () =>
        this.#reads.run(project, () => this.#perform(name, input, caller)),
      );
    }
    return this.#perform(name, input, caller);
  }

  watch(project: string, part: Part): void {
    this.#outbox.watch(project, part);
  }

  unwatch(project: string, part: Part): void {
    this.#outbox.unwatch(project, part);
  }

  rowsSent(projects: string[]): Promise<void> {
    return this.#reporter.rowsSent(projects);
  }

  async removeProject(input: Checked<'projects/remove'>): Promise<{ firstAtMs?: number }> {
    let isRepeat = true;
    const decide: Decide<unknown> = (project, context) => {
      isRepeat = false;
      return removeProject(project, input, context);
    };
    const job = jobFor('projects/remove', input, decide);
    await this.#writer.submit(job);
    if (!isRepeat || !job.request) return {};
    return { firstAtMs: this.#ledger.receipt(job.project, job.request)?.tsMs ?? 0 };
  }

  abandon(project: string, waitId: string): void {
    this.#waitingRoom.abandon(project, waitId);
    this.#longPolls.abandon(waitId);
  }

  interruptWaits(): void {
    this.#waitingRoom.stop();
    this.#longPolls.stop();
  }

  epoch(): string {
    return this.#ledger.store.epoch;
  }

  projects(): string[] {
    return this.#ledger.names();
  }

  tokens(): StoredToken[] {
    return this.#ledger.tokens.all;
  }

  async latestTokens(): Promise<StoredToken[]> {
    return this.#confirming.always(() => this.tokens());
  }

  signIn(tokenId: string, hash: string): Promise<void> {
    return this.#tokenService.signIn(tokenId, hash);
  }

  signOut(tokenId: string, hash: string): Promise<void> {
    return this.#tokenService.signOut(tokenId, hash);
  }

  claimsMeeting(project: string, area: Area): Claim[] | Promise<Claim[]> {
    return this.#afterLongWrite(project, () =>
      ofFirstAgents(this.#ledger.project(project).claims.meeting(area)),
    );
  }

  locate(log: LogId, position: StartPosition): Start | Promise<Start> {
    return this.#afterLongWrite(log.project, () =>
      this.#fromPosition(position, () => this.#feed.start(log, position)),
    );
  }

  readEvents(range: EventRange): EventPage {
    return this.#feed.read(range);
  }

  readEncodedPage(range: EventRange, encoding: Encoding): Promise<EncodedPage> {
    return this.#feed.readEncoded(range, encoding);
  }

  gauges(): JournalGauges {
    return gaugesOf(this.#ledger, this.#folder);
  }

  backUp(): Promise<string> {
    return this.#bulk.run('backUp', this.#folder);
  }

  async settle(): Promise<void> {
    await this.#leases.idle();
    await this.#writer.idle();
    await this.#upkeep.idle();
  }

  ping(): Sources {
    return { ...this.#health.sources, ...this.#sequencer.sources };
  }

  async stop(): Promise<void> {
    this.#reads.flush();
    this.#leases.stop();
    this.#waitingRoom.stop();
    this.#longPolls.stop();
    this.#health.stop();
    await this.#sequencer.stop();
    await this.#writer.stop();
    // The reads that waited for a long write.
    this.#reads.flush();
    await this.#upkeep.stop();
    await this.#bulk.close();
    await this.#ledger.store.close();
  }

  async dispose(): Promise<void> {
    await this.#sequencer.stop();
    await this.#bulk.close();
    await this.#ledger.exclusively(() => this.#ledger.store.close());
  }

  #perform(name: OperationName, input: unknown, caller: Caller): unknown {
    const submission = input as Submission;
    const [query, command] = [queries[name], commands[name]];
    if (query) {
      const read = (): unknown => query(this.#ledger.project(submission.project), input as never);
      return this.#confirming.refusals(read);
    }
    if (!command) return handle(this.#handlers, name, input, caller);
    const decide: Decide<unknown> = (project, context) => command(project, input as never, context);
    return this.#writer.submit(jobFor(name, submission, decide));
  }

  /** A read in the middle of it would make the ledger apply the rest in one go. */
  #afterLongWrite<Answer>(
    project: string,
    read: () => Answer | Promise<Answer>,
  ): Answer | Promise<Answer> {
    return this.#writer.longWriteOf(project)?.then(read) ?? read();
  }

  async #resume(): Promise<void> {
    await this.#leases.resume(this.#ledger.projects);
    for (const project of this.#ledger.projects) this.#turns.watch(project, project.waiters.rows());
  }

  #acquire(input: Checked<'claims/acquire'>, caller: Caller): Promise<Output<'claims/acquire'>> {
    const acquiring = this.#waitingRoom.acquire(input, caller);
    if (input.waitSeconds === 0) return acquiring;
    acquiring.catch(() => {
      const project = this.#ledger.project(input.project);
      this.#turns.watch(project, project.waiters.ofAgent(input.agent));
    });
    return acquiring;
  }

  #listEvents(log: string, input: Checked<'events/list'>): string | Promise<string> {
    return this.#fromPosition(input, () =>
      this.#feed.listAsJson({ project: input.project, log }, input),
    );
  }

  /** A consumer may have committed through another server a moment ago. */
  #fromPosition<Answer>(
    position: StartPosition,
    read: () => Answer | Promise<Answer>,
  ): Answer | Promise<Answer> {
    const isFromCommit = position.consumer !== undefined && position.after === undefined;
    return this.#confirming[isFromCommit ? 'ifPossible' : 'refusals'](read);
  }

  /** The rejection ends the thread, and the supervisor starts a new journal. */
  async #dieOf(reason: string): Promise<never> {
    await this.stop();
    throw Object.assign(new Error(reason), { stack: reason });
  }

  readonly #record = (entry: Entry, apply: () => void): void => {
    const events = this.#reporter.record(entry, apply);
    this.#enforce(entry.records.flatMap((record) => (record.type === 'token' ? record.token : [])));
    this.#longPolls.ingested(entry.project, events);
    const project = this.#ledger.project(entry.project);
    this.#tickets.ingested(project);
    this.#leases.follow(project, events);
    this.#waitingRoom.stir(project, events);
    this.#turns.stir(project, events);
  };

  /** A gateway that can't be reached is told of all the tokens when it is linked again. */
  #enforce(tokens: StoredToken[]): void {
    if (tokens.length > 0) this.#tokensEnforced = this.#gateway.learnTokens(tokens).catch(ignore);
  }

  #watch(ingested: Promise<void>): Promise<void> {
    ingested.then(
      () => this.#upkeep.checkpointIfDue(),
      (error: unknown) => this.#health.failed(error),
    );
    return ingested;
  }
}
