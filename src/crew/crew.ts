// Works a backlog: gives its places to tickets and reviews as the board pushes changes, works the
// clone's landing queue, and ends when nothing more can be done.
import { type Blackboard, BoardcastClient, type Landing, type Ticket } from '../client/index.js';
import { ignore } from '../common/log.js';
import { span } from '../common/wording.js';
import { needsPerson, shortCommit, workerOf } from '../domain/landings/landing.js';
import { nameOf } from '../domain/tickets/ticket.js';
import type { Worktree } from '../git/worktree.js';
import type { LocalServer } from '../hook/local-server.js';
import { cloneName } from '../hook/identity.js';
import { answersFor } from '../hook/sessions.js';
import type { Main } from '../land/main.js';
import { workQueue } from '../land/worker.js';
import { BoardcastError, messageOf } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { OpenReview } from '../protocol/rows.js';
import type { Access } from './access.js';
import { Health } from './health.js';
import type { Job, Surroundings } from './job.js';
import { TRIAL_PROMPT } from './prompts.js';
import { ReviewJob, reviewLock } from './review-job.js';
import { isOfACrew, Roster, unlessOvertaken } from './roster.js';
import { type Program, Runner } from './runner.js';
import { awaitedBy, resumeIfAnswered, TicketJob } from './ticket-job.js';
import { TaskWorktree } from './worktree.js';

export interface CrewOptions {
  clone: Worktree;
  main: Main;
  access: Access;
  program: Program;
  /** This clone's own, which is started again if it dies. */
  server?: LocalServer | undefined;
  agents: number;
  attempts: number;
  backoffMs: number;
  reviews: boolean;
  label?: string | undefined;
  maxRuns?: number | undefined;
  stay?: boolean | undefined;
  /** Ends every agent, and keeps the work. */
  signal: AbortSignal;
  say: (line: string) => void;
}

/** Beyond these, or as many as there are places, an agent that waits is ended until its answer. */
const MAY_WAIT = 4;
const TRIAL_MS = 3 * 60_000;
/** Longer than the usual window of a usage limit. */
const GIVE_UP_MS = 6 * 3_600_000;
/** In back-offs. By then a paused queue has been tried once more. */
const QUEUE_SETTLES = 4;
const RESTART_GRACE_MS = 2_000;
const METER_MS = 5_000;
const PROBE_CHOICES = 100;

export class Crew implements Surroundings {
  readonly clone: Worktree;
  readonly main: Main;
  readonly runner: Runner;
  readonly health: Health;
  readonly attempts: number;
  readonly backoffMs: number;
  readonly hasClient: boolean;
  readonly halted: AbortSignal;
  readonly stopped: AbortSignal;
  readonly say: (line: string) => void;
  readonly jobs = new Set<Job>();
  board: Blackboard | undefined;
  tickets: ReadonlyMap<string, Ticket> = new Map();
  runs = 0;

  readonly #options: CrewOptions;
  readonly #roster: Roster;
  readonly #client: BoardcastClient;
  readonly #cloneName: string;
  readonly #halt = new AbortController();
  readonly #stop = new AbortController();
  readonly #running = new Set<Promise<void>>();
  readonly #reviewFailures = new Map<string, number>();
  readonly #faults: unknown[] = [];
  #change = newChange();
  #stuckSinceMs: number | undefined;

  constructor(options: CrewOptions) {
    const { clone, main, program, access, attempts, backoffMs, say } = options;
    this.#options = options;
    [this.clone, this.main, this.attempts, this.backoffMs] = [clone, main, attempts, backoffMs];
    this.say = say;
    this.hasClient = program.client !== undefined;
    this.stopped = AbortSignal.any([options.signal, this.#stop.signal]);
    this.halted = AbortSignal.any([options.signal, this.#stop.signal, this.#halt.signal]);
    this.halted.addEventListener('abort', () => this.wake());
    this.stopped.addEventListener('abort', () => this.wake());
    this.runner = new Runner(program, access);
    this.#roster = new Roster(clone, program.client?.name ?? 'agent');
    this.#client = this.clientOf(this.#roster.name);
    this.#cloneName = cloneName(clone);
    this.health = new Health({
      trial: program.client && (() => this.#trial()),
      backoffMs,
      onChange: () => this.wake(),
      onPause: (reason, forMs) =>
        say(`Paused for ${span(forMs / 1_000)}, and no ticket is charged: ${reason}`),
    });
  }

  /** The open landings of this clone. */
  get queue(): Landing[] {
    return this.#ownLandings(this.board);
  }

  async run(): Promise<void> {
    const connection = this.#client.connect();
    const fail = (error: unknown): void => this.#fail(error);
    connection.onStatus((status) => {
      if (status === 'closed' && connection.error) fail(connection.error);
      if (status === 'reconnecting') void this.#reachServer();
      this.wake();
    });
    connection.followBlackboard({
      brief: true,
      onChange: (board) => ((this.board = board), this.wake()),
      onError: fail,
    });
    // The follower calls itself synced a moment before it hands the tickets over.
    const unread = this.tickets;
    connection.followTickets({
      onChange: (all) => ((this.tickets = new Map(all.map((it) => [it.id, it]))), this.wake()),
      onError: fail,
    });
    // An agent may report spending while nothing else changes.
    const metering = setInterval(() => this.runner.isOverBudget && this.wake(), METER_MS);
    try {
      while ((!this.board || this.tickets === unread) && !this.stopped.aborted)
        await this.changed();
      if (!this.stopped.aborted) await this.#begin();
      for (let changed = this.changed(); !this.stopped.aborted; changed = this.changed()) {
        if (await this.#step()) break;
        await changed;
      }
    } catch (error) {
      fail(error);
    }
    this.#stop.abort();
    this.health.stop();
    clearInterval(metering);
    await Promise.all(this.#running);
    await this.#sweep().catch(ignore);
    connection.close();
    // After a fault some may not have been given back, which the next crew then does.
    if (this.#faults.length === 0 || this.#roster.isEmpty) this.#roster.leave();
    if (this.#faults.length > 0) throw this.#faults[0];
  }

  /** It waits out a server that is away. */
  clientOf(agent: string): BoardcastClient {
    return new BoardcastClient({ ...this.#options.access, agent, retries: Infinity });
  }

  changed(): Promise<void> {
    return this.#change.happened;
  }

  wake(): void {
    this.#change.tell();
    this.#change = newChange();
  }

  isCrowdedOut(job: Job): boolean {
    const asking = job.isAsking ? [...this.jobs].filter(({ isAsking }) => isAsking) : [];
    return asking.indexOf(job) >= Math.max(this.#options.agents, MAY_WAIT);
  }

  refund(): void {
    this.runs -= 1;
  }

  async #begin(): Promise<void> {
    const dead = await this.#roster.recover(this.#client, [...this.tickets.values()]);
    if (dead > 0) this.say('Took over from a crew that was cut short here.');
    await this.#sweep();
    const { client } = this.#options.program;
    if (client) {
      this.say(`Trying ${client.name}…`);
      const failure = await this.#trial();
      if (failure) throw new BoardcastError('unavailable', `${failure}. No ticket was taken.`);
    }
    const worker = new BoardcastClient({ ...this.#options.access, agent: this.#roster.name });
    const onReport = (landing: Landing): void => this.#tellOf(landing);
    this.#track(workQueue(worker, this.clone, { signal: this.stopped, onReport }));
  }

  /** Does what can be done now, and says whether the crew has finished. */
  async #step(): Promise<boolean> {
    const { program, stay } = this.#options;
    if (this.runner.isOverBudget) this.#haltFor(`The budget of $${program.budget} is spent.`);
    if (!stay && Date.now() - (this.health.ailingSinceMs ?? Infinity) > GIVE_UP_MS) {
      this.#haltFor(`Nothing has worked for ${span(GIVE_UP_MS / 1_000)}.`);
    }
    await this.#resumeAnswered(this.board, this.tickets.values());
    await this.#fillPlaces();
    if (!this.#isIdle(this.board, this.tickets.values())) return false;
    // What was pushed may be a moment old. A ticket that is freed after this read is still taken.
    const { blackboard } = await this.#client.call('blackboard/get', { brief: true });
    const toDo = { status: 'todo', limit: LIMITS.pageRows } as const;
    const { tickets } = await this.#client.call('tickets/list', toDo);
    await this.#resumeAnswered(blackboard, tickets);
    const hasBegun = await this.#fillPlaces(blackboard);
    if (hasBegun || !this.#isIdle(blackboard, tickets) || !this.#hasQueueSettled(blackboard))
      return false;
    if (this.#isOutOfRuns) this.say(`The bound of ${this.runs} runs is reached.`);
    return true;
  }

  /** Tickets that come back go first, then reviews: both hold paths that others may wait for. */
  async #fillPlaces(board = this.board): Promise<boolean> {
    const before = this.runs;
    for (;;) {
      const jobs = [...this.jobs];
      const ready = jobs.filter(({ phase }) => phase === 'ready');
      if (this.#isClosed) for (const job of ready) job.phase = 'finishing';
      const isFull =
        jobs.filter(({ hasPlace }) => hasPlace).length >= this.health.places(this.#options.agents);
      if (this.#isClosed || isFull || !this.#isServerOurs) break;
      if (ready[0]) ready[0].phase = 'preparing';
      else if (!(await this.#beginReview(board)) && !(await this.#beginTicket())) break;
      this.runs += 1;
    }
    return this.runs > before;
  }

  async #beginTicket(): Promise<boolean> {
    const { call } = this.#client;
    const { label } = this.#options;
    const query = { ready: true, label, limit: PROBE_CHOICES };
    const choices = this.health.wantsAnother ? (await call('tickets/list', query)).tickets : [];
    const other = choices.find(({ id }) => !this.health.isSuspect(id))?.id;
    const input = { agent: this.#roster.next, label, ticket: other };
    const taken = await call('tickets/take', input).catch(unlessOvertaken);
    if (!taken?.ticket) return false;
    this.#start(new TicketJob(this, this.#roster.enlist(), { ...taken, ticket: taken.ticket }));
    return true;
  }

  async #beginReview(board: Blackboard | undefined): Promise<boolean> {
    for (const review of this.#reviewsToGive(board)) {
      const [agent, locks] = [this.#roster.next, [reviewLock(review.id)]];
      const input = { agent, locks, intent: `Reviews: ${review.subject}` };
      const granted = await this.#client.call('claims/acquire', input).catch(unlessOvertaken);
      if (!granted) continue;
      this.#roster.enlist();
      // The board that was pushed may still show one that has just been answered.
      const { reviews } = await this.#client.call('reviews/list', { review: review.id });
      if (reviews[0]?.state === 'open') {
        this.#start(new ReviewJob(this, granted.claim, review, this.#reviewFailures));
        return true;
      }
      await this.#client.call('claims/release', { agent });
    }
    return false;
  }

  /** Those that this clone's queue waits for, and that are asked of nobody in particular. */
  #reviewsToGive(board: Blackboard | undefined): OpenReview[] {
    if (!board || !this.#options.reviews) return [];
    const waiting = this.#ownLandings(board).filter(({ cause }) => cause === 'approval');
    return board.reviews.filter(
      ({ id, reviewer, commit }) =>
        reviewer === undefined &&
        waiting.some((landing) => landing.commit === commit) &&
        (this.#reviewFailures.get(id) ?? 0) < this.attempts &&
        !board.claims.some(({ locks }) => locks.includes(reviewLock(id))),
    );
  }

  async #resumeAnswered(board: Blackboard | undefined, tickets: Iterable<Ticket>): Promise<void> {
    for (const ticket of tickets) {
      const question = ticket.hold && awaitedBy(ticket);
      if (!question || board?.questions.some(({ id }) => id === question)) continue;
      const [fresh] = (await this.#client.call('tickets/list', { ticket: ticket.id })).tickets;
      if (fresh?.hold !== ticket.hold) continue;
      await resumeIfAnswered(this.#client, fresh as Ticket).catch(unlessOvertaken);
    }
  }

  /** Whether all that is left waits for a person. */
  #isIdle(board: Blackboard | undefined, tickets: Iterable<Ticket>): boolean {
    if (!board?.complete) return false;
    const isStuck = (landing: Landing): boolean =>
      needsPerson(landing) ||
      (landing.cause === 'approval' && board.reviews.some((it) => it.commit === landing.commit));
    const own = this.#ownLandings(board);
    const isWaiting = ({ phase, ticket }: Job): boolean =>
      phase === 'landing' && own.some((landing) => landing.ticket === ticket);
    if (![...this.jobs].every(isWaiting) || !own.every(isStuck)) {
      this.#stuckSinceMs = undefined;
      return false;
    }
    if (this.#isClosed) return true;
    if (this.#options.stay || this.health.places(1) === 0 || !this.#isServerOurs) return false;

    // Another crew's ticket may come back. Anybody's work may free a ticket, or its paths.
    const isAnyLeft = [...tickets].some((it) => it.status === 'todo' && !it.hold);
    const isAtWork = board.claims.some(
      ({ agent, ticket, paths, files, unattended }) =>
        !unattended &&
        !board.landings.some((landing) => answersFor(landing.agent, agent)) &&
        (isOfACrew(agent) || (isAnyLeft && (!!ticket || paths.length + files.length > 0))),
    );
    return !isAtWork && board.landings.every((it) => isStuck(it) || !workerOf(it, board.claims));
  }

  /** A queue that says it is paused may only be yet to look again. */
  #hasQueueSettled(board: Blackboard): boolean {
    if (!this.#ownLandings(board).some(needsPerson)) return true;
    const leftMs =
      (this.#stuckSinceMs ??= Date.now()) + QUEUE_SETTLES * this.backoffMs - Date.now();
    if (leftMs > 0) setTimeout(() => this.wake(), leftMs).unref();
    return leftMs <= 0;
  }

  get #isOutOfRuns(): boolean {
    return this.runs >= (this.#options.maxRuns ?? Infinity);
  }

  get #isClosed(): boolean {
    return this.halted.aborted || this.#isOutOfRuns;
  }

  /** While it is down, any user of the machine could answer on its port, with tickets of their own. */
  get #isServerOurs(): boolean {
    const { server } = this.#options;
    return !server || server.folder !== undefined;
  }

  #ownLandings(board: Blackboard | undefined): Landing[] {
    const own = this.#cloneName;
    return board?.landings.filter(({ clone = own }) => clone === own) ?? [];
  }

  /** Gives why the client can't be used, if it can't. */
  async #trial(): Promise<string | undefined> {
    const agent = `${this.#roster.name}-trial`;
    const place = new TaskWorktree(this.clone, agent);
    try {
      const { tip, settings } = await this.main.look({ fetch: false });
      await place.checkOut(tip);
      const order = {
        agent,
        place,
        settings,
        log: place.log(1),
        signal: this.halted,
        timeoutMs: TRIAL_MS,
      };
      const { failure, said } = await this.runner.run(order, TRIAL_PROMPT, false);
      if (!failure || this.halted.aborted || this.runner.isOverBudget) return undefined;
      return `${this.#options.program.client?.name} ${failure}${said ? `: ${said}` : ''} (its log: ${order.log})`;
    } catch (error) {
      return messageOf(error);
    } finally {
      await place.discard().catch(ignore);
    }
  }

  /** Removes the worktrees of tickets that landed while no job looked after them. */
  async #sweep(): Promise<void> {
    for (const ticket of this.tickets.values()) {
      const place = ticket.status === 'done' && TaskWorktree.of(this.clone, ticket);
      if (!place || !ticket.work?.landedAs || !place.exists) continue;
      await place.removeIfLanded((await this.main.look({ fetch: false })).tip).catch(ignore);
    }
  }

  #tellOf(landing: Landing): void {
    const { state, landedAs, reason, branch, files } = landing;
    const ticket = this.tickets.get(landing.ticket ?? '');
    const label = ticket ? nameOf(ticket) : branch;
    if (state === 'landed') this.say(`${label}: landed as ${shortCommit(landedAs ?? '')}`);
    if (!needsPerson(landing)) return;
    this.say(`${label}: the queue waits: ${reason}${files ? ` (${files.join(', ')})` : ''}`);
  }

  async #reachServer(): Promise<void> {
    const board = new BoardcastClient(this.#options.access);
    await this.#options.server?.reach(board, RESTART_GRACE_MS, this.stopped).catch(ignore);
  }

  #haltFor(reason: string): void {
    if (!this.halted.aborted) this.say(reason);
    this.#halt.abort();
  }

  #start(job: Job): void {
    this.jobs.add(job);
    this.#track(job.run().finally(() => this.jobs.delete(job)));
  }

  #track(work: Promise<void>): void {
    const tracked = work
      .catch((error: unknown) => this.#fail(error))
      .finally(() => (this.#running.delete(tracked), this.wake()));
    this.#running.add(tracked);
  }

  #fail(error: unknown): void {
    this.#faults.push(error);
    this.#stop.abort();
  }
}

function newChange(): { happened: Promise<void>; tell: () => void } {
  let tell = ignore;
  const happened = new Promise<void>((resolve) => (tell = resolve));
  return { happened, tell };
}
