import { Scheduler, type Work } from '../common/scheduler.js';
import {
  type BOARD,
  type Context,
  JOURNAL,
  type JournalRef,
  MONITOR,
} from '../contracts/actors.js';
import type { Part } from '../contracts/changes.js';
import { MemoryLimit } from '../contracts/memory.js';
import { type Caller, digestOf, handle, type Handlers } from '../contracts/operations.js';
import { Outbox } from '../contracts/outbox.js';
import { ofFirstAgents } from '../paths/overlaps.js';
import { normalizePaths } from '../paths/spelling.js';
import { atLimit, notFound } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { randomWord } from '../protocol/names.js';
import type { Checked, OperationName, Output, OwnedBy } from '../protocol/operations/index.js';
import type { Overlap, Sources } from '../protocol/rows.js';
import { REMOVAL } from '../protocol/signals.js';
import type { Actor, Clock, Random } from '../runtime/index.js';
import { Departures } from './departures.js';
import { Receipts } from './receipts.js';
import {
  bytesOfSaid,
  type Holder,
  type Member,
  overlapsOf,
  PEER_BYTES,
  type PeerChange,
  Roster,
} from './roster.js';
import {
  type CreateSharing,
  RemotePeers,
  type Rosters,
  sharedAfter,
  type Sharing,
} from './sharing.js';
import { signalsOf } from './signals.js';

type PeerInput = Checked<'peers/detach'>;

/** When memory is short, departed peers that take more than this are dropped. */
const LARGE_PEER_BYTES = 64 * 1024;

interface Seat {
  project: string;
  roster: Roster;
  member: Member;
}

/** Who is here, and what they say they work on. All of it is in memory. */
export class Board implements Actor<typeof BOARD> {
  readonly #clock: Clock;
  readonly #random: Random;
  readonly #idleMs: number;
  readonly #journal: JournalRef;
  readonly #outbox: Outbox;
  readonly #receipts: Receipts;
  readonly #departures: Departures<Member>;
  readonly #rosters = new Map<string, Roster>();
  readonly #createdAtMs = new Map<string, number>();
  readonly #sharing: Sharing | undefined;
  readonly #scheduler: Scheduler;
  readonly #memory: MemoryLimit;
  #bytes = 0;

  readonly #handlers: Handlers<OwnedBy<'board'>> = {
    'peers/attach': (input, caller) => {
      this.#requireMemory(PEER_BYTES);
      const seat = this.#attach(input, caller);
      this.#publish(seat, undefined);
      return { peer: seat.member.row };
    },
    'peers/announce': (input, caller) => this.#announce(input, caller),
    'peers/withdraw': (input) => {
      const seat = this.#resolve(input);
      if (seat)
        this.#publish(seat, seat.roster.withdraw(seat.member, input.name, this.#clock.now()));
      return { peer: seat?.member.row };
    },
    'peers/heartbeat': (input) => {
      const seat = this.#resolve(input);
      if (!seat) throw notFound('attached peer of the agent', input.agent);
      return { peer: seat.member.row };
    },
    'peers/detach': (input) => {
      const seat = this.#resolve(input);
      if (seat) this.#depart(seat);
      return {};
    },
  };

  constructor(context: Context, createSharing?: CreateSharing) {
    const { clock, random, settings, ref } = context;
    this.#clock = clock;
    this.#random = random;
    this.#idleMs = settings.idleMs;
    this.#journal = ref(JOURNAL);
    this.#outbox = new Outbox('board', context, {
      rowsOf: (project) =>
        Array.from(this.#rosters.get(project)?.members ?? [], ({ row }) => ({
          list: 'peers',
          id: row.id,
          row,
        })),
      health: () => this.ping(),
    });
    this.#receipts = new Receipts(context);
    this.#scheduler = new Scheduler(clock);
    this.#memory = new MemoryLimit('peers and announcements', settings);
    this.#departures = new Departures(clock);
    const rosters: Rosters = {
      all: this.#rosters,
      open: (project) => this.#rosters.get(project) ?? this.#createRoster(project),
      remove: (project, agent) => this.#removeProject(project, agent),
    };
    this.#sharing = createSharing?.(new RemotePeers(rosters, this.#outbox, context));
  }

  async start(): Promise<void> {
    await this.#sharing?.start();
  }

  neighbourUp(name: string): void {
    if (name === MONITOR.name) this.#outbox.reset();
  }

  perform(name: OperationName, input: unknown, caller: Caller): unknown {
    const write = (): unknown => {
      this.#outbox.requireRoom();
      return handle(this.#handlers, name, input, caller);
    };
    const { project, agent, requestId } = input as PeerInput;
    if (requestId === undefined) return this.#scheduler.run(project, write);
    const recall = (peer: string): unknown => this.#recall(name, input as PeerInput, peer);
    return this.#scheduler.run(project, () =>
      this.#receipts.once({ project, agent, requestId }, digestOf(name, input), write, recall),
    );
  }

  disconnect(connection?: number): void {
    // Its calls that are still queued may attach peers, which must go with it.
    if (connection === undefined) this.#scheduler.flush();
    this.#scheduler.afterQueued(() => this.#departures.closed(connection));
  }

  absent(project: string, names: string[]): string[] {
    return names.filter((name) => !this.#rosters.get(project)?.isReached(name));
  }

  projects(): string[] {
    return [...this.#rosters.keys()];
  }

  removeProject(project: string, agent: string, firstAtMs?: number): void {
    const createdAtMs = this.#createdAtMs.get(project) ?? Infinity;
    if (firstAtMs !== undefined && createdAtMs >= firstAtMs) return;
    this.#removeProject(project, agent);
    this.#sharing?.tell({ removedProject: project, agent });
  }

  watch(project: string, part: Part): void {
    this.#outbox.watch(project, part);
  }

  unwatch(project: string, part: Part): void {
    this.#outbox.unwatch(project, part);
  }

  refresh(projects: string[]): void {
    const quietSinceMs = this.#clock.monotonic() - this.#idleMs;
    for (const project of projects) this.#rosters.get(project)?.markIdle(quietSinceMs);
  }

  ping(): Sources {
    return this.#sharing?.sources ?? {};
  }

  async stop(): Promise<void> {
    this.#scheduler.flush();
    this.#departures.stop();
    await this.#sharing?.stop();
  }

  dispose(): Promise<void> {
    return this.stop();
  }

  // Not async: a refusal must be thrown at once, or its receipt would be kept.
  #announce(input: Checked<'peers/announce'>, caller: Caller): Promise<Output<'peers/announce'>> {
    const { name, intent } = input;
    const paths = normalizePaths(input.paths, 'paths');
    const known = this.#resolve(input);
    const previous = known?.member.row.announcements.find((held) => held.name === name);
    const freedBytes = previous ? bytesOfSaid(previous) : 0;
    this.#requireMemory(
      bytesOfSaid({ name, intent, paths }) - freedBytes + (known ? 0 : PEER_BYTES),
    );
    const seat = known ?? this.#attach(input, caller);
    const { roster, member } = seat;
    this.#publish(seat, roster.announce(member, { name, intent, paths }, this.#clock.now()));
    return this.#answerWithOverlaps(seat, { agent: input.agent, paths, files: [] });
  }

  async #answerWithOverlaps(seat: Seat, announcer: Holder): Promise<Output<'peers/announce'>> {
    const peer = seat.member.row;
    if (announcer.paths.length === 0) return { peer, overlaps: [] };
    const peers = ofFirstAgents([...seat.roster.meeting(announcer)]);
    // The announcement stands whether or not the journal can be asked.
    const claims = await this.#journal.claimsMeeting(seat.project, announcer).catch(() => []);
    const work = (): Work<Overlap[]> => overlapsOf(announcer, [...peers, ...claims]);
    return { peer, overlaps: await this.#scheduler.share(seat.project, work) };
  }

  /** Answers a repeat, and writes nothing. */
  #recall(name: OperationName, input: PeerInput, peer: string): unknown {
    const { project, agent } = input;
    const roster = this.#rosters.get(project);
    const member = roster?.get(peer);
    if (!roster || !member) throw notFound('attached peer', peer);
    if (name !== 'peers/announce') return { peer: member.row };
    const paths = normalizePaths((input as Checked<typeof name>).paths, 'paths');
    return this.#answerWithOverlaps({ project, roster, member }, { agent, paths, files: [] });
  }

  #requireMemory(addedBytes: number): void {
    if (this.#memory.fits(this.#bytes, addedBytes)) return;
    for (const roster of this.#rosters.values()) roster.dropDepartedOver(LARGE_PEER_BYTES);
    this.#memory.require(this.#bytes, addedBytes);
  }

  #resolve({ project, agent, peer }: PeerInput): Seat | undefined {
    const roster = this.#rosters.get(project);
    if (!roster && peer !== undefined) throw notFound('attached peer', peer);
    const member = roster?.resolve(agent, peer);
    if (!roster || !member) return undefined;
    this.#departures.heardFrom(member);
    return { project, roster, member };
  }

  #attach({ project, agent }: PeerInput, { connection }: Caller): Seat {
    const known = this.#rosters.get(project);
    if (!known && this.#rosters.size >= LIMITS.projects) throw atLimit('projects', LIMITS.projects);
    const roster = known ?? this.#createRoster(project);
    const member = roster.attach(`p${randomWord(this.#random, 11)}`, agent, this.#clock.now());
    const seat = { project, roster, member };
    this.#departures.add(member, connection, () => this.#depart(seat));
    return seat;
  }

  #depart(seat: Seat): void {
    this.#departures.delete(seat.member);
    this.#publish(seat, seat.roster.depart(seat.member, this.#clock.now()));
  }

  #publish({ project, member }: Seat, change: PeerChange | undefined): void {
    this.#outbox.publish(project, change ? signalsOf([change]) : []);
    this.#sharing?.tell(sharedAfter(change, project, member));
  }

  #removeProject(project: string, agent: string): void {
    for (const member of this.#rosters.get(project)?.members ?? []) {
      this.#departures.delete(member);
      this.#outbox.setRow(project, { list: 'peers', id: member.row.id, row: undefined });
    }
    this.#bytes -= this.#rosters.get(project)?.bytes ?? 0;
    this.#receipts.forgetProject(project);
    this.#createdAtMs.delete(project);
    if (!this.#rosters.delete(project)) return;
    this.#outbox.publish(project, [{ tsMs: this.#clock.now(), agent, ...REMOVAL }]);
  }

  #createRoster(project: string): Roster {
    const roster = new Roster({
      onRow: (id, row) => this.#outbox.setRow(project, { list: 'peers', id, row }),
      onBytes: (addedBytes) => (this.#bytes += addedBytes),
      monotonic: () => this.#clock.monotonic(),
    });
    this.#rosters.set(project, roster);
    this.#createdAtMs.set(project, this.#clock.now());
    return roster;
  }
}
