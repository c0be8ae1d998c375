import { MultiMap } from '../common/collections.js';
import type { Work } from '../common/scheduler.js';
import { indexedSizeOf } from '../common/sizes.js';
import type { Area } from '../paths/area.js';
import { Matcher } from '../paths/matcher.js';
import { overlapBetween } from '../paths/overlaps.js';
import { PathIndex } from '../paths/path-index.js';
import { byId } from '../protocol/blackboard.js';
import { atLimit, BoardcastError, notFound } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { splitAgent } from '../protocol/names.js';
import type { Announcement, Overlap, Peer } from '../protocol/rows.js';

export interface Member {
  row: Peer;
  /** Rises with every attachment and with the clock: the newer of two peers, on any server. */
  readonly arrival: number;
  /** By the monotonic clock. */
  activeMs: number;
  spoke: boolean;
  /** The server that it is attached to, unless that is this one. */
  readonly server?: string | undefined;
}

/** A peer as another server tells of it. */
export interface Mirrored extends Omit<Member, 'activeMs'> {
  /** It has just announced something under a name. */
  hasNamed?: boolean;
}

export type PeerChange = { agent: string; tsMs: number } & (
  | { change: 'announced'; announcement: Announcement; previous: Announcement | undefined }
  | { change: 'withdrew'; announcement: Announcement }
  | { change: 'departed'; announcements: Announcement[]; spoke: boolean; superseded: boolean }
);

export type Holder = Area & { agent: string };

export const PEER_BYTES = 3_000;

type Said = Omit<Announcement, 'tsMs'>;

export function bytesOfSaid({ name, intent, paths }: Said): number {
  return indexedSizeOf({ name, intent, paths });
}

export interface RosterOwner {
  onRow(id: string, row: Peer | undefined): void;
  /** It takes so much more memory, or less. */
  onBytes(addedBytes: number): void;
  monotonic(): number;
}

/** The peers of one project. It has no timers and no ports: time comes in as an argument. */
export class Roster {
  readonly #members = new Map<string, Member>();
  readonly #attachedByAgent = new MultiMap<string, Member>();
  readonly #attachedByClient = new MultiMap<string, Member>();
  /** Oldest departure first. */
  readonly #departed = new Set<Member>();
  /** Attached and not idle, longest quiet first. */
  readonly #active = new Set<Member>();
  /** Each announcement of an attached peer has its own entry, so that the others cost nothing. */
  readonly #announced = new PathIndex<Holder>();
  readonly #entries = new Map<Announcement, Holder>();
  readonly #owner: RosterOwner;
  #bytes = 0;
  #arrivals = 0;

  constructor(owner: RosterOwner) {
    this.#owner = owner;
  }

  get bytes(): number {
    return this.#bytes;
  }

  get members(): Iterable<Member> {
    return this.#members.values();
  }

  /** Oldest departure first. */
  get departed(): Iterable<Member> {
    return this.#departed;
  }

  get(id: string): Member | undefined {
    return this.#members.get(id);
  }

  isReached(name: string): boolean {
    return this.#attachedByAgent.get(name).size + this.#attachedByClient.get(name).size > 0;
  }

  /** The attached peer that a call means: the one that it names, or else the agent's newest. */
  resolve(agent: string, id: string | undefined): Member | undefined {
    if (id === undefined) {
      return [...this.#attachedByAgent.get(agent)].findLast(({ server }) => server === undefined);
    }
    const member = this.#members.get(id);
    if (member?.row.presence !== 'attached') throw notFound('attached peer', id);
    if (member.row.agent !== agent) {
      throw new BoardcastError('not_holder', `peer ${id} belongs to ${member.row.agent}`);
    }
    if (member.server !== undefined) {
      throw new BoardcastError('not_found', `peer ${id} is attached to another server`);
    }
    return member;
  }

  /** The attached peers' announcements that meet an area. */
  meeting(area: Area): Iterable<Holder> {
    return this.#announced.meeting(area);
  }

  attach(id: string, agent: string, nowMs: number): Member {
    if (this.#members.size - this.#departed.size >= LIMITS.peersPerProject) {
      throw atLimit('peers in one project', LIMITS.peersPerProject);
    }
    const row: Peer = {
      id,
      agent,
      ...splitAgent(agent),
      presence: 'attached',
      idle: false,
      announcements: [],
    };
    this.#arrivals = Math.max(this.#arrivals + 1, nowMs * 1000);
    const member = { row, arrival: this.#arrivals, activeMs: 0, spoke: false };
    this.#enrol(member);
    this.#attachedByAgent.add(agent, member);
    this.#attachedByClient.add(member.row.client, member);
    this.#act(member, []);
    return member;
  }

  /** Shows another server's peer as attached, with what it holds now. */
  mirror({ row, arrival, spoke, server, hasNamed }: Mirrored): Member {
    const member =
      this.#members.get(row.id) ??
      this.#enrol({ row: { ...row, announcements: [] }, arrival, activeMs: 0, spoke, server });
    const { announcements } = member.row;
    this.#arrivals = Math.max(this.#arrivals, arrival);
    this.#departed.delete(member);
    this.#attachedByAgent.add(row.agent, member);
    this.#attachedByClient.add(member.row.client, member);
    Object.assign(member, { row: { ...row, presence: 'attached', announcements }, spoke });
    this.#act(member, row.announcements);
    if (row.idle) this.#rest(member);
    this.#dropSupersededBy(member, hasNamed ? Infinity : arrival);
    return member;
  }

  announce(member: Member, said: Said, nowMs: number): PeerChange {
    const held = member.row.announcements;
    const previous = held.find(({ name }) => name === said.name);
    if (!previous && held.length >= LIMITS.announcementsPerPeer) {
      throw atLimit('announcements of one peer', LIMITS.announcementsPerPeer);
    }
    const announcement = previous && isRepeat(previous, said) ? previous : { ...said, tsMs: nowMs };
    const announcements = previous
      ? held.with(held.indexOf(previous), announcement)
      : [...held, announcement];
    member.spoke = true;
    this.#act(member, announcements);
    if (said.name !== undefined) this.#dropSupersededBy(member);
    return { change: 'announced', agent: member.row.agent, tsMs: nowMs, announcement, previous };
  }

  withdraw(member: Member, name: string | undefined, nowMs: number): PeerChange | undefined {
    const { agent, announcements } = member.row;
    const announcement = announcements.find((held) => held.name === name);
    const kept = announcements.filter((held) => held !== announcement);
    this.#act(member, kept);
    return announcement && { change: 'withdrew', agent, tsMs: nowMs, announcement };
  }

  depart(member: Member, nowMs: number): PeerChange {
    const { agent, announcements } = member.row;
    this.#attachedByAgent.delete(agent, member);
    this.#attachedByClient.delete(member.row.client, member);
    this.#active.delete(member);
    for (const announcement of announcements) this.#unindex(announcement);
    // An old connection may close after its successor has announced the same things.
    const superseded = [...this.#attachedByAgent.get(agent), ...this.#departed].some(
      (other) => other.arrival > member.arrival && supersedes(other.row, member.row),
    );
    if (superseded || announcements.length === 0) this.drop(member);
    else this.#keepAsDeparted(member);
    return {
      change: 'departed',
      agent,
      tsMs: nowMs,
      announcements,
      spoke: member.spoke,
      superseded,
    };
  }

  markIdle(quietSinceMs: number): void {
    for (const member of this.#active) {
      if (member.activeMs > quietSinceMs) return;
      this.#rest(member);
    }
  }

  /** Takes a departed row off the board. */
  drop(member: Member): void {
    if (this.#members.delete(member.row.id)) this.#count(-bytesOfPeer(member.row));
    this.#departed.delete(member);
    this.#owner.onRow(member.row.id, undefined);
  }

  /** Makes room, at the cost of rows that are only history. */
  dropDepartedOver(bytes: number): void {
    for (const member of this.#departed) if (bytesOfPeer(member.row) > bytes) this.drop(member);
  }

  #enrol(member: Member): Member {
    this.#members.set(member.row.id, member);
    this.#count(PEER_BYTES);
    return member;
  }

  #count(addedBytes: number): void {
    this.#bytes += addedBytes;
    this.#owner.onBytes(addedBytes);
  }

  #rest(member: Member): void {
    this.#active.delete(member);
    this.#show(member, { ...member.row, idle: true });
  }

  #act(member: Member, announcements: Announcement[]): void {
    member.activeMs = this.#owner.monotonic();
    this.#active.delete(member);
    this.#active.add(member);
    this.#replaceAnnouncements(member.row, announcements);
    this.#show(member, { ...member.row, idle: false, announcements });
  }

  #replaceAnnouncements({ agent, announcements: before }: Peer, after: Announcement[]): void {
    const gone = new Set(before);
    for (const announcement of after) {
      if (!gone.delete(announcement)) this.#count(bytesOfSaid(announcement));
      if (this.#entries.has(announcement)) continue;
      const entry = { agent, paths: announcement.paths, files: [] };
      this.#entries.set(announcement, entry);
      this.#announced.set(entry, entry);
    }
    for (const announcement of gone) {
      this.#count(-bytesOfSaid(announcement));
      this.#unindex(announcement);
    }
  }

  #unindex(announcement: Announcement): void {
    const entry = this.#entries.get(announcement);
    if (entry) this.#announced.delete(entry);
    this.#entries.delete(announcement);
  }

  #keepAsDeparted(member: Member): void {
    this.#show(member, { ...member.row, presence: 'departed' });
    this.#departed.add(member);
    const [oldest] = this.#departed;
    if (oldest && this.#departed.size > LIMITS.departedRows) this.drop(oldest);
  }

  #dropSupersededBy(announcer: Member, arrivedBefore = Infinity): void {
    for (const departed of this.#departed) {
      if (departed.arrival < arrivedBefore && supersedes(announcer.row, departed.row))
        this.drop(departed);
    }
  }

  #show(member: Member, row: Peer): void {
    member.row = row;
    this.#owner.onRow(row.id, row);
  }
}

function bytesOfPeer({ announcements }: Peer): number {
  return announcements.reduce((sum, announcement) => sum + bytesOfSaid(announcement), PEER_BYTES);
}

export function isRepeat(previous: Announcement, said: Said): boolean {
  if (previous.intent !== said.intent || previous.paths.length !== said.paths.length) return false;
  const paths = new Set(previous.paths);
  return said.paths.every((path) => paths.has(path));
}

/** Whether all that `older` announced is named, and `newer` holds every one of those names. */
function supersedes(newer: Peer, older: Peer): boolean {
  const holds = (name: string | undefined): boolean =>
    name !== undefined && newer.announcements.some((held) => held.name === name);
  return newer.agent === older.agent && older.announcements.every(({ name }) => holds(name));
}

/** One row for each other agent among `holders` whose paths meet the announcer's. */
export function* overlapsOf(announcer: Holder, holders: Holder[]): Work<Overlap[]> {
  const byAgent = new MultiMap<string, Holder>();
  for (const holder of holders) byAgent.add(holder.agent, holder);
  const agents = [...byAgent.keys()].filter((agent) => agent !== announcer.agent).sort();
  const matcher = new Matcher();
  const overlaps: Overlap[] = [];
  for (const agent of agents.slice(0, LIMITS.overlapRows)) {
    const held = [...byAgent.get(agent)];
    const paths = held.flatMap((holder) => holder.paths);
    const files = held.flatMap((holder) => holder.files);
    const overlap = overlapBetween(announcer.agent, announcer, agent, { paths, files }, matcher);
    if (overlap) overlaps.push(overlap);
    yield;
  }
  return overlaps.sort(byId);
}
