import type { Area } from '../paths/area.js';
import type { Checked, OperationName } from '../protocol/operations/index.js';
import type { StoredToken } from '../protocol/operations/tokens.js';
import type { Claim, Sources } from '../protocol/rows.js';
import type { Actor, ActorName, Surroundings } from '../runtime/actor.js';
import { type Caller, handle, type Handlers } from '../runtime/calls.js';
import type { Form } from '../runtime/frames.js';
import { Outbox, type Report, type ReportRequest } from '../runtime/outbox.js';
import { Leases } from './claims/leases.js';
import { WaitingRoom } from './claims/waiting-room.js';
import { Confirming } from './confirming.js';
import type { Decide, Moment } from './decision.js';
import { type Entry, type LogId, removesProject } from './entry.js';
import type { Bulk, TaskResult } from './feed/bulk.js';
import { Feed, type Listing, type Start } from './feed/feed.js';
import type { Wish } from './feed/positions.js';
import type { EventPage, Range } from './feed/reading.js';
import { Ledger } from './ledger.js';
import { type CreateLog, localLog, type Log } from './log.js';
import { COMMANDS, QUERIES, removeProject } from './operations.js';
import type { Project } from './project.js';
import { Reporter } from './reporter.js';
import type { Store } from './store/store.js';
import type { Write } from './store/tables.js';
import { StoreHealth } from './store-health.js';
import { TokenOffice } from './tokens/office.js';
import { Upkeep } from './upkeep.js';
import { jobFor, type Submission, Writer } from './writer.js';

// The gateway checked the input against the operation's name, which the types can't carry this far.
type AnyQuery = (project: Project, input: unknown) => unknown;
type AnyCommand = (project: Project, input: unknown, moment: Moment) => ReturnType<Decide<unknown>>;

/** The only writer of the store. It answers and publishes nothing before it is synced. */
export class Journal implements Actor {
  readonly #ledger: Ledger;
  readonly #log: Log;
  readonly #confirming: Confirming;
  readonly #outbox: Outbox;
  readonly #reporter: Reporter;
  readonly #writer: Writer;
  readonly #leases: Leases;
  readonly #waitingRoom: WaitingRoom;
  readonly #upkeep: Upkeep;
  readonly #health: StoreHealth;
  readonly #bulk: Bulk;
  readonly #folder: string;
  readonly #feed: Feed;
  readonly #tokenOffice: TokenOffice;

  readonly #handlers: Handlers<Extract<OperationName, `tokens/${string}`> | 'claims/acquire'> = {
    'claims/acquire': (input, caller) => this.#waitingRoom.acquire(input, caller),
    'tokens/create': (input) => this.#tokenOffice.create(input),
    'tokens/list': (input) => this.#ledger.tokens.list(input),
    'tokens/revoke': (input) => this.#tokenOffice.revoke(input),
  };

  constructor(
    surroundings: Surroundings,
    store: Store,
    bulk: Bulk,
    createLog: CreateLog = localLog,
  ) {
    const { clock, counters, generation, neighbour, settings } = surroundings;
    this.#log = createLog({
      ingest: (entries, also) => this.#ingest(entries, also),
      opened: () => this.#leases.resume(this.#ledger.projects),
      interrupted: () => this.#leases.stop(),
      sourcesChanged: () => generation.advance('journal'),
      outdated: (reason) => void this.#dieOf(reason),
    });
    this.#confirming = new Confirming(this.#log);
    this.#ledger = new Ledger(store);
    this.#outbox = new Outbox('journal', generation, neighbour('monitor'));
    this.#reporter = new Reporter(this.#ledger, this.#outbox);
    this.#writer = new Writer(this.#ledger, this.#log, surroundings);
    this.#leases = new Leases(clock, this.#writer, settings.nats?.clockSkewMs);
    this.#waitingRoom = new WaitingRoom(clock, this.#writer, (name) => this.#ledger.project(name));
    this.#upkeep = new Upkeep(this.#ledger, this.#log, surroundings);
    this.#tokenOffice = new TokenOffice(this.#ledger.tokens, this.#writer, neighbour('gateway'));
    this.#health = new StoreHealth(this.#ledger, surroundings);
    this.#bulk = bulk;
    this.#folder = surroundings.settings.data;
    this.#feed = new Feed(this.#ledger, bulk, counters);
  }

  async start(): Promise<void> {
    // A journal before this one may have died between a commit and its telling.
    this.#tokenOffice.tell(this.tokens());
    await this.#log.start();
  }

  linked(neighbour: ActorName): void {
    if (neighbour === 'gateway') this.#tokenOffice.tell(this.tokens());
  }

  call(name: OperationName, input: unknown, caller: Caller): unknown {
    const submission = input as Submission;
    const query = QUERIES[name] as AnyQuery | undefined;
    if (query) {
      const read = (): unknown => query(this.#ledger.project(submission.project), input);
      return this.#confirming[name === 'claims/check' ? 'always' : 'refusals'](read);
    }

    this.#outbox.requireRoom();
    const command = COMMANDS[name] as AnyCommand | undefined;
    if (!command) return handle(this.#handlers, name, input, caller);
    const decide: Decide<unknown> = (project, moment) => command(project, input, moment);
    return this.#writer.submit(jobFor(name, submission, decide));
  }

  /** The board's part of a removal follows this one, and must not follow a repeated request. */
  async removeProject(input: Checked<'projects/remove'>): Promise<{ isRepeat: boolean }> {
    let isRepeat = true;
    const decide: Decide<unknown> = (project, moment) => {
      isRepeat = false;
      return removeProject(project, input, moment);
    };
    await this.#writer.submit(jobFor('projects/remove', input, decide));
    return { isRepeat };
  }

  /** The caller of a waiting call has gone. */
  abandon(project: string, waitId: string): void {
    this.#waitingRoom.abandon(project, waitId);
  }

  /** The server is stopping. Waiting calls are answered, and their places kept. */
  interruptWaits(): void {
    this.#waitingRoom.stop();
  }

  /** The store's name, which a restart keeps. */
  epoch(): string {
    return this.#ledger.store.epoch;
  }

  projects(): string[] {
    return this.#ledger.names();
  }

  tokens(): StoredToken[] {
    return this.#ledger.tokens.all;
  }

  /** With those that another server has made a moment ago. */
  async latestTokens(): Promise<StoredToken[]> {
    return this.#confirming.always(() => this.tokens());
  }

  claimsMeeting(project: string, area: Area): Claim[] {
    return this.#ledger.project(project).claims.meeting(area);
  }

  locate(log: LogId, wish: Wish): Start | Promise<Start> {
    return this.#fromPosition(wish, () => this.#feed.start(log, wish));
  }

  listEventsAsJson(log: LogId, listing: Listing): string | Promise<string> {
    return this.#fromPosition(listing, () => this.#feed.listAsJson(log, listing));
  }

  readEvents(range: Range): EventPage {
    return this.#feed.read(range);
  }

  readEventsInBulk(range: Range, form: Form): Promise<TaskResult<'pageAsFrames'>> {
    return this.#feed.readInBulk(range, form);
  }

  /** Returns the path of a file, which the caller deletes. */
  backUp(): Promise<string> {
    return this.#bulk.run('backUp', this.#folder);
  }

  report(request: ReportRequest): Report {
    return { ...this.#reporter.report(request), sources: this.ping() };
  }

  /** Resolves when what has been set in motion, by calls or by timers, is in the store. */
  async settle(): Promise<void> {
    await this.#writer.idle();
    await this.#upkeep.idle();
  }

  /** Answers with the health of what the journal depends on. */
  ping(): Sources {
    return { ...this.#health.sources, ...this.#log.sources };
  }

  async stop(): Promise<void> {
    this.#leases.stop();
    this.#waitingRoom.stop();
    this.#health.stop();
    await this.#log.stop();
    await this.#writer.stop();
    await this.#upkeep.stop();
    await this.#bulk.close();
    await this.#ledger.store.close();
  }

  /** A consumer may have committed through another server a moment ago. */
  #fromPosition<Answer>(
    wish: Wish,
    read: () => Answer | Promise<Answer>,
  ): Answer | Promise<Answer> {
    const isFromCommit = wish.consumer !== undefined && wish.after === undefined;
    return this.#confirming[isFromCommit ? 'ifPossible' : 'refusals'](read);
  }

  /** The rejection ends the thread, and the supervisor starts a new journal. */
  async #dieOf(reason: string): Promise<never> {
    await this.stop();
    throw Object.assign(new Error(reason), { stack: reason });
  }

  #ingest(entries: Entry[], also: Write[] = []): Promise<void> {
    const ingested = this.#ledger.ingest(entries, also, (entry, apply) => {
      const events = this.#reporter.record(entry, apply);
      this.#tokenOffice.ingested(entry);
      const project = this.#ledger.project(entry.project);
      const ofHolds = events.filter(({ kind }) => /^(claim|wait)\./.test(kind));
      for (const { subject = '' } of ofHolds) this.#leases.watch(project, subject);
      if (ofHolds.length > 0 || events.some(removesProject)) this.#waitingRoom.stir(project);
    });
    ingested.catch((error: unknown) => this.#health.failed(error));
    return ingested;
  }
}
