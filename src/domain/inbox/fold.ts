import { MultiMap, unique } from '../../common/collections.js';
import { LIMITS, TIMES } from '../../protocol/limits.js';
import { namesReaching, oldestFirst, oldestRowFirst, reaches } from '../../protocol/names.js';
import type { BoardMessage, FeedEvent, Signal } from '../../protocol/rows.js';
import { newsOfEvent } from '../../protocol/signals.js';
import { Fold } from '../../journal/fold.js';
import { IdIndex } from '../../journal/id-index.js';
import { Retention, trimmedFrom } from '../../journal/retention.js';
import type { Trial } from '../../journal/trial.js';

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
}

/** The data of `inbox.read`, whose agent is the reader. */
export interface Reading {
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
export class Inboxes extends Fold<Item | Bookmark> {
  readonly name = 'inboxes';
  protected readonly noun = 'item of an inbox';
  readonly #byName = new IdIndex();
  readonly #messagesByName = new IdIndex();
  readonly #droppableByName = new IdIndex();
  readonly #noticeByName = new IdIndex();
  readonly #bookmarksByName = new MultiMap<string, string>();
  /** The one that was moved longest ago is first. */
  readonly #bookmarks = new Set<string>();
  readonly #bySubject = new MultiMap<string | undefined, string>();
  readonly #unread = new Retention(LIMITS.newsPerProject, LIMITS.newsBytesPerProject);
  readonly #read = new Retention(LIMITS.newsPerProject, LIMITS.newsBytesPerProject);
  readonly #notices = new Retention(LIMITS.newsPerProject, LIMITS.newsBytesPerProject);
  readonly #forMany = new Retention(LIMITS.newsPerName, LIMITS.newsBytesForMany);
  readonly #trial: Trial;

  constructor(trial: Trial) {
    super(trial);
    this.#trial = trial;
  }

  /** Oldest first. An event is here twice if it names both the agent and its client. */
  unread(owner: string, reader = owner): Item[] {
    const items = [...namesReaching(owner), MANY].flatMap((name) => {
      const bookmarks = unique([owner, reader]).map((by) => this.#bookmark(name, owner, by));
      const through = bookmarks.map((it) => it.through ?? '').sort(oldestFirst);
      const read = new Set(bookmarks.flatMap(({ also }) => also));
      return [...this.#itemsOf(name, through.at(-1))].filter(
        (item) => !read.has(item.id) && isNewsTo(item, owner, reader),
      );
    });
    return items.sort(oldestRowFirst);
  }

  unreadAbout(subject: string | undefined, agent: string): Item[] {
    return this.#about(subject).filter((item) => {
      if (!isNewsTo(item, agent, agent)) return false;
      const { through = '', also } = this.#bookmark(item.name, agent, agent);
      return oldestFirst(item.id, through) > 0 && !also.includes(item.id);
    });
  }

  /** Whether one of its addressees has yet to read it. */
  isUnread(message: string): boolean {
    return this.#about(message).some(({ readAtMs }) => readAtMs === undefined);
  }

  unreadMessagesOf(name: string): number {
    return this.#messagesByName.count(name);
  }

  /** Whether every item that it has passed is gone. */
  isSpent({ name, through = '', also }: Bookmark): boolean {
    const [oldest] = this.#byName.ids([name]);
    return !(oldest && oldestFirst(oldest, through) <= 0) && !also.some((id) => this.get(id));
  }

  apply(event: FeedEvent): void {
    const { kind, agent = '', subject, data, tsMs } = event;
    if (ENDING.test(kind)) {
      for (const item of this.#about(subject)) {
        if (REQUESTS.has(item.signal.kind)) this.#remove(item);
      }
    }
    if (kind.startsWith('message.')) {
      // Whoever replies to a message has read it.
      const answered = this.unreadAbout((data as BoardMessage).replyTo, agent);
      this.#markRead({ items: answered.map(({ id }) => id) }, event);
    }
    for (const message of trimmedFrom('messages', event)) {
      for (const { id } of this.#about(message)) this.#drop(id, tsMs);
    }
    for (const id of trimmedFrom(this.name, event)) this.#drop(id, tsMs);
    if (kind === 'inbox.read') this.#markRead(data as Reading, event);
    // What was stored before there were inboxes is not marked, and is no news.
    else if (event.inbox) this.#deliver(event);
    else return;
    for (const kept of [this.#unread, this.#read, this.#forMany, this.#notices]) {
      while (kept.excess) this.#drop(kept.excess, tsMs);
    }
    this.#forgetReadBefore(tsMs - TIMES.sharedNewsMs);
  }

  protected override reindex(
    before: Item | Bookmark | undefined,
    after: Item | Bookmark | undefined,
  ): void {
    if (before) this.#index('delete', before);
    if (after) this.#index('add', after);
  }

  #index(change: 'add' | 'delete', row: Item | Bookmark): void {
    const { id, name } = row;
    if (!('signal' in row)) {
      this.#bookmarks[change](id);
      return this.#bookmarksByName[change](name, id);
    }
    this.#byName[change](name, id);
    if (row.signal.subject) this.#bySubject[change](row.signal.subject, id);
    const isRead = row.readAtMs !== undefined;
    if (row.dropped) {
      this.#noticeByName[change](name, id);
      (isRead ? this.#read : this.#notices)[change](row);
    } else if (name === MANY) this.#forMany[change](row);
    else if (!isRead && row.signal.kind.startsWith('message.')) {
      this.#messagesByName[change](name, id);
    } else {
      this.#droppableByName[change](name, id);
      (isRead ? this.#read : this.#unread)[change](row);
    }
  }

  #item(id: string): Item {
    return this.require(id) as Item;
  }

  *#itemsOf(name: string, after: string | undefined): Iterable<Item> {
    for (const id of this.#byName.ids([name], after)) yield this.#item(id);
  }

  #about(subject: string | undefined): Item[] {
    return Array.from(this.#bySubject.get(subject), (id) => this.#item(id));
  }

  #bookmark(name: string, owner: string, reader: string): Bookmark {
    const id = [name, owner, reader === owner ? '' : reader].join('\n');
    return (this.get(id) as Bookmark | undefined) ?? { id, name, also: [] };
  }

  #deliver(event: FeedEvent): void {
    // No decision needs news that isn't committed yet: its reader is woken when it is.
    const news = !this.#trial.isRunning && newsOfEvent(event);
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
        const [oldest = ''] = this.#droppableByName.ids([name]);
        this.#drop(oldest, event.tsMs);
      }
    }
  }

  #markRead({ items, for: followed }: Reading, { agent: reader = '', tsMs }: FeedEvent): void {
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
      for (const item of this.#itemsOf(name, through)) {
        if (!read.delete(item.id) && isNewsTo(item, owner, reader)) break;
        through = item.id;
      }
      this.set(old.id, { ...old, through, also: [...read] });
    }
    // At worst its reader hears something twice.
    for (const id of this.#bookmarks) {
      if (this.#bookmarks.size <= LIMITS.bookmarksPerProject) break;
      this.set(id, undefined);
    }
  }

  /** An unread item gives its place to its name's one notice, so who has passed it sees none. */
  #drop(id: string, tsMs: number): void {
    const item = this.get(id);
    if (!item || !('signal' in item)) return item && this.set(id, undefined);
    if (item.readAtMs !== undefined || item.dropped) return this.#remove(item);
    const { name } = item;
    const [earlier] = Array.from(this.#noticeByName.ids([name]), (other) => this.#item(other));
    this.set(id, noticeFor(item, earlier?.readAtMs === undefined ? earlier : undefined, tsMs));
    if (earlier) this.#remove(earlier);
  }

  #remove({ id, name }: Item): void {
    this.set(id, undefined);
    if (this.#byName.count(name) > 0) return;
    for (const bookmark of Array.from(this.#bookmarksByName.get(name)))
      this.set(bookmark, undefined);
  }

  #forgetReadBefore(ms: number): void {
    for (let id; (id = this.#read.oldest) && (this.#item(id).readAtMs ?? 0) < ms;) {
      this.#remove(this.#item(id));
    }
  }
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
