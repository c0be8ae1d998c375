import { MultiMap, unique } from '../../common/collections.js';
import { LIMITS, TIMES } from '../../protocol/limits.js';
import { namesReaching, oldestFirst, oldestRowFirst, reaches } from '../../protocol/names.js';
import type { BoardMessage, FeedEvent, Signal } from '../../protocol/rows.js';
import type { Decide, NewEvent } from '../../journal/decision.js';
import type { SignalOf } from '../../journal/rules.js';
import { Table, TRIMMED, type UndoLog } from '../../journal/table.js';
import type { Index, Quota } from '../../journal/views.js';
import { compareText } from '../../protocol/text.js';

declare module '../../journal/project.js' {
  interface Project {
    inboxes: Inboxes;
  }
}

/**
 * An event for more than a few names is kept once, under `MANY`, and looked through by every
 * reader. An item for each would let one request make a hundred thousand. An application's events
 * come by the thousand, so for them two names are many. A message is always kept for each name.
 */
const FEW = 10;
const MANY = '';

/** One event, for one of the names that it is addressed to. */
export interface Item {
  id: string;
  name: string;
  /**
   * A copy, since the event may be pruned first. Its cursor is the event's offset. That of a message
   * lacks `to` and `note`, which the message has.
   */
  signal: Signal;
  /** When the first of a client's agents read it. It is kept a while longer for the others. */
  readAtMs?: number;
  /** It stands in for so many unread items that had to go. */
  dropped?: number;
  /** In stores from before there were bookmarks. */
  readBy?: string[];
}

/** How far one reader has come in what is kept under one name, so that reading adds one row. */
export interface Bookmark {
  id: string;
  name: string;
  /** It has passed every item up to this one. */
  through?: string;
  /** The later ones that it has read out of turn. */
  also: string[];
  /** Of the event that last moved it. */
  offset: number;
}

/** The data of `inbox.read`, whose agent is the reader. */
interface ItemsRead {
  items: string[];
  /** Whose inbox it follows, if not its own. */
  for?: string;
}

/** What asks for an act is no news once its subject has ended. */
const REQUESTS = new Set(['review.requested', 'handover.published', 'wait.joined', 'wait.turn']);
const ENDING = /^(review\.(answered|withdrawn|superseded)|handover\.(taken|withdrawn)|wait\.left)$/;

/**
 * Every agent's inbox: the events that are addressed to it, and who has read them. No limit here
 * drops an unread message, and whatever else goes unread leaves a notice in its place.
 */
export class Inboxes extends Table<Item | Bookmark> {
  readonly name = 'inboxes';
  protected readonly noun = 'item of an inbox';
  readonly #byName = this.#itemsBy(({ name }) => name);
  readonly #bySubject = this.#itemsBy(({ signal }) => signal.subject);
  readonly #messagesByName = this.#itemsBy((it) => (isUnreadMessage(it) ? it.name : undefined));
  readonly #droppableByName = this.#itemsBy((it) => (isDroppable(it) ? it.name : undefined));
  readonly #noticeByName = this.#itemsBy((it) => (it.dropped ? it.name : undefined));
  readonly #bookmarksByName = this.index((row) => (isItem(row) ? undefined : row.name));
  readonly #read = this.#retainItems((it) => isRead(it) && (isDroppable(it) || !!it.dropped));
  readonly #signalOf: SignalOf;

  constructor(undo: UndoLog, signalOf: SignalOf) {
    super(undo);
    this.#signalOf = signalOf;
    this.#retainItems((it) => isDroppable(it) && !isRead(it));
    this.#retainItems(
      (it) => it.name === MANY && !it.dropped,
      LIMITS.newsPerName,
      LIMITS.newsBytesForMany,
    );
    this.#retainItems((it) => !!it.dropped && !isRead(it));
    // At worst the reader of one that goes hears something twice.
    this.retain({
      rows: LIMITS.bookmarksPerProject,
      covers: (row) => !isItem(row),
      order: (left, right) =>
        (left as Bookmark).offset - (right as Bookmark).offset || compareText(left.id, right.id),
    });
  }

  /** Oldest first. An event is here twice if it names both the agent and its client. */
  unread(owner: string, reader = owner): Item[] {
    const items = [...namesReaching(owner), MANY].flatMap((name) => {
      const bookmarks = unique([owner, reader]).map((by) => this.#bookmark(name, owner, by));
      const through = bookmarks.map((it) => it.through ?? '').sort(oldestFirst);
      const read = new Set(bookmarks.flatMap(({ also }) => also));
      return [...this.#byName.rows([name], through.at(-1))].filter(
        (item) => !read.has(item.id) && isNewsTo(item, owner, reader),
      );
    });
    return items.sort(oldestRowFirst);
  }

  unreadAbout(subject: string, agent: string): Item[] {
    return this.#bySubject.all(subject).filter((item) => {
      if (!isNewsTo(item, agent, agent)) return false;
      const { through = '', also } = this.#bookmark(item.name, agent, agent);
      return oldestFirst(item.id, through) > 0 && !also.includes(item.id);
    });
  }

  /** Whether one of its addressees has yet to read it. */
  isUnread(message: string): boolean {
    return this.#bySubject.all(message).some(({ readAtMs }) => readAtMs === undefined);
  }

  unreadMessagesOf(name: string): number {
    return this.#messagesByName.count(name);
  }

  /** Whether every item that it has passed is gone. */
  isSpent({ name, through = '', also }: Bookmark): boolean {
    const oldest = this.#byName.first(name);
    return !(oldest && oldestFirst(oldest.id, through) <= 0) && !also.some((id) => this.get(id));
  }

  protected fold(event: FeedEvent): void {
    const { kind, agent = '', subject = '', data, tsMs } = event;
    if (ENDING.test(kind)) {
      for (const item of this.#bySubject.all(subject)) {
        if (REQUESTS.has(item.signal.kind)) this.#remove(item);
      }
    }
    if (kind.startsWith('message.')) {
      // Whoever replies to a message has read it.
      const answered = this.unreadAbout((data as BoardMessage).replyTo ?? '', agent);
      this.#markRead({ items: answered.map(({ id }) => id) }, event);
    }
    if (kind === TRIMMED && subject === 'messages') {
      for (const message of (data as { ids: string[] }).ids) {
        for (const { id } of this.#bySubject.all(message)) this.evict(id, event);
      }
    }
    if (kind === 'inbox.read') this.#markRead(data as ItemsRead, event);
    // What was stored before there were inboxes is not marked, and is no news.
    else if (event.inbox) this.#deliver(event);
    else return;
    const beforeMs = tsMs - TIMES.sharedNewsMs;
    for (
      let item;
      (item = this.#read.oldest as Item | undefined) && (item.readAtMs ?? 0) < beforeMs;
    ) {
      this.#remove(item);
    }
  }

  /** An unread item gives its place to its name's one notice, so who has passed it sees none. */
  protected override evict(id: string, { tsMs }: FeedEvent): void {
    const item = this.get(id);
    if (!item || !isItem(item)) return item && this.set(id, undefined);
    if (isRead(item) || item.dropped) return this.#remove(item);
    const earlier = this.#noticeByName.first(item.name);
    this.set(id, noticeFor(item, earlier && !isRead(earlier) ? earlier : undefined, tsMs));
    if (earlier) this.#remove(earlier);
  }

  #itemsBy(keyOf: (item: Item) => string | undefined): Index<Item> {
    return this.index((row) => (isItem(row) ? keyOf(row) : undefined)) as unknown as Index<Item>;
  }

  #retainItems(
    covers: (item: Item) => boolean,
    rows: number = LIMITS.newsPerProject,
    bytes: number = LIMITS.newsBytesPerProject,
  ): Quota<Item | Bookmark> {
    return this.retain({ rows, bytes, covers: (row) => isItem(row) && covers(row) });
  }

  #bookmark(name: string, owner: string, reader: string): Bookmark {
    const id = [name, owner, reader === owner ? '' : reader].join('\n');
    return (this.get(id) as Bookmark | undefined) ?? { id, name, also: [], offset: 0 };
  }

  #deliver(event: FeedEvent): void {
    // No decision needs news that isn't committed yet: its reader is woken when it is.
    const news = !this.undo.isOpen && this.#signalOf(event);
    if (!news) return;
    const isMessage = event.kind.startsWith('message.');
    const { to: _to, note: _note, ...headline } = news;
    const signal = { cursor: String(event.offset), ...(isMessage ? headline : news) };
    const names = unique(event.to ?? []);
    const isForMany = !isMessage && names.length > (event.kind.startsWith('app.') ? 1 : FEW);
    for (const [index, name] of (isForMany ? [MANY] : names).entries()) {
      // One character, since ids are ordered by their length first.
      const id = `${event.offset.toString(36)}-${index < 10 ? index : String.fromCharCode(256 + index)}`;
      this.set(id, { id, name, signal });
      if (this.#droppableByName.count(name) > LIMITS.newsPerName) {
        this.evict(this.#droppableByName.first(name)?.id ?? '', event);
      }
    }
  }

  #markRead(
    { items, for: followed }: ItemsRead,
    { agent: reader = '', tsMs, offset }: FeedEvent,
  ): void {
    const owner = followed ?? reader;
    const kept = new MultiMap<string, string>();
    for (const item of items.flatMap((id) => (this.get(id) as Item | undefined) ?? [])) {
      const isOwn = owner === reader && reaches(item.name, reader);
      if (isOwn && item.name.includes('@')) this.#remove(item);
      else {
        if (isOwn && item.readAtMs === undefined) this.set(item.id, { ...item, readAtMs: tsMs });
        kept.add(item.name, item.id);
      }
    }
    for (const name of kept.keys()) {
      const old = this.#bookmark(name, owner, reader);
      const read = new Set([...old.also.filter((id) => this.get(id)), ...kept.get(name)]);
      let { through } = old;
      for (const item of this.#byName.rows([name], through)) {
        if (!read.delete(item.id) && isNewsTo(item, owner, reader)) break;
        through = item.id;
      }
      this.set(old.id, { ...old, through, also: [...read], offset });
    }
  }

  #remove({ id, name }: Item): void {
    this.set(id, undefined);
    if (this.#byName.count(name) > 0) return;
    for (const bookmark of this.#bookmarksByName.all(name)) this.set(bookmark.id, undefined);
  }
}

export function readEvents(agent: string, items: Item[], owner = agent): NewEvent[] {
  const ids = items.map(({ id }) => id);
  const data: ItemsRead = { items: ids, for: owner === agent ? undefined : owner };
  return ids.length > 0 ? [{ kind: 'inbox.read', agent, data }] : [];
}

/** For a message that its reader was given in another way. */
export function markRead(agent: string, message: string): Decide<void> {
  return ({ inboxes }) => ({
    answer: undefined,
    events: readEvents(agent, inboxes.unreadAbout(message, agent)),
  });
}

export function isItem(row: Item | Bookmark): row is Item {
  return 'signal' in row;
}

function isRead({ readAtMs }: Item): boolean {
  return readAtMs !== undefined;
}

function isUnreadMessage(item: Item): boolean {
  return !item.dropped && !isRead(item) && item.signal.kind.startsWith('message.');
}

function isDroppable(item: Item): boolean {
  return !item.dropped && item.name !== MANY && !isUnreadMessage(item);
}

function isNewsTo({ name, signal, readBy }: Item, owner: string, reader: string): boolean {
  const isFor = (each: string): boolean =>
    name === MANY ? signal.to?.includes(each) === true : each === name;
  // What an agent says to its whole client is no news to itself.
  const names = signal.agent === owner ? [owner] : namesReaching(owner);
  return names.some(isFor) && !readBy?.some((by) => by === owner || by === reader);
}

function noticeFor({ id, name, signal }: Item, earlier: Item | undefined, tsMs: number): Item {
  const dropped = (earlier?.dropped ?? 0) + 1;
  const latest = name === MANY ? (signal.to ?? []) : [name];
  const most = Math.max(latest.length, LIMITS.namesPerMessage);
  const to = unique([...latest, ...(earlier?.signal.to ?? [])]).slice(0, most);
  const count = name === MANY ? `up to ${dropped}` : dropped;
  const summary = `unread signals were dropped for lack of room: ${count}, the last ${signal.kind}`;
  const notice = { cursor: signal.cursor, tsMs, kind: 'inbox.dropped', to, summary };
  return { id, name, signal: notice, dropped };
}
