import { MultiMap, unique } from '../../common/collections.js';
import { LIMITS, TIMES } from '../../protocol/limits.js';
import { namesReaching, reaches } from '../../protocol/names.js';
import type { BoardMessage, FeedEvent, Signal } from '../../protocol/rows.js';
import { newsOfEvent } from '../../protocol/signals.js';
import { Fold } from '../../journal/fold.js';
import { IdIndex } from '../../journal/id-index.js';
import { Retention } from '../../journal/retention.js';
import type { Trial } from '../../journal/trial.js';

/**
 * An event for more than a few names is kept once, under `MANY`, and looked through by every
 * reader. An item for each would let one request make a hundred thousand. An application's events
 * come by the thousand, so for them two names are many.
 */
const FEW = 10;
const MANY = '';

/** One event, for one of the names that it is addressed to. */
export interface Item {
  id: string;
  name: string;
  /** A copy, since the event may be pruned first. Its cursor is the event's offset. */
  signal: Signal;
  readBy: string[];
  /** When the first of a client's agents read it. It is kept a while longer for the others. */
  readAtMs?: number;
}

/** The data of `inbox.read`, whose agent is the reader. */
export interface Reading {
  items: string[];
}

/** What asks for an act is no news once its subject has ended. */
const REQUESTS = new Set(['review.requested', 'handover.published', 'wait.joined', 'wait.turn']);
const ENDING = /^(review\.(answered|withdrawn|superseded)|handover\.(taken|withdrawn)|wait\.left)$/;

/** Every agent's inbox: the events that are addressed to it, and who has read them. */
export class Inboxes extends Fold<Item> {
  readonly name = 'inboxes';
  protected readonly noun = 'item of an inbox';
  readonly #byName = new IdIndex();
  readonly #bySubject = new MultiMap<string | undefined, string>();
  readonly #unread = new Retention(LIMITS.newsPerProject, LIMITS.newsBytesPerProject);
  readonly #read = new Retention(LIMITS.newsPerProject, LIMITS.newsBytesPerProject);
  readonly #forMany = new Retention(LIMITS.newsPerName, LIMITS.newsBytesForMany);
  readonly #trial: Trial;
  readonly #startedAtMs: number;

  constructor(trial: Trial, startedAtMs: number) {
    super(trial);
    this.#trial = trial;
    this.#startedAtMs = startedAtMs;
  }

  /** Oldest first. An event is here twice if it names both the agent and its client. */
  unread(agent: string, reader = agent): Item[] {
    const names = namesReaching(agent);
    const items = Array.from(this.#byName.ids([...names, MANY]), (id) => this.require(id));
    return items.filter((item) => {
      const isOwnWord = item.signal.agent === agent && !isFor(item, [agent]);
      const isRead = item.readBy.some((by) => by === agent || by === reader);
      return !isOwnWord && !isRead && isFor(item, names);
    });
  }

  unreadAbout(subject: string | undefined, agent: string): Item[] {
    return this.#about(subject).filter(
      (item) => isFor(item, namesReaching(agent)) && !item.readBy.includes(agent),
    );
  }

  apply(event: FeedEvent): void {
    const { kind, agent = '', subject, data } = event;
    if (ENDING.test(kind)) {
      for (const { id, signal } of this.#about(subject)) {
        if (REQUESTS.has(signal.kind)) this.set(id, undefined);
      }
    }
    if (kind.startsWith('message.')) {
      // Whoever replies to a message has read it.
      const answered = this.unreadAbout((data as BoardMessage).replyTo, agent);
      this.#markRead(
        answered.map(({ id }) => id),
        event,
      );
    }
    if (kind === 'inbox.read') this.#markRead((data as Reading).items, event);
    // A build without inboxes doesn't mark its events. Those from before this start are history,
    // and a later one comes from such a server on the same stream.
    else if (event.to && (event.inbox || event.tsMs > this.#startedAtMs)) this.#deliver(event);
    else return;
    for (const kept of [this.#unread, this.#read, this.#forMany]) {
      while (kept.excess) this.set(kept.excess, undefined);
    }
    this.#forgetReadBefore(event.tsMs - TIMES.sharedNewsMs);
  }

  protected override reindex(before: Item | undefined, after: Item | undefined): void {
    if (before) this.#index('delete', before);
    if (after) this.#index('add', after);
  }

  #about(subject: string | undefined): Item[] {
    return Array.from(this.#bySubject.get(subject), (id) => this.require(id));
  }

  #index(change: 'add' | 'delete', item: Item): void {
    this.#byName[change](item.name, item.id);
    if (item.signal.subject) this.#bySubject[change](item.signal.subject, item.id);
    if (item.name === MANY) this.#forMany[change](item);
    else (item.readAtMs === undefined ? this.#unread : this.#read)[change](item);
  }

  #deliver(event: FeedEvent): void {
    // No decision needs news that isn't committed yet: its reader is woken when it is.
    const news = !this.#trial.isRunning && newsOfEvent(event);
    if (!news) return;
    const signal = { cursor: String(event.offset), ...news };
    const names = unique(event.to ?? []);
    const isForMany = names.length > (event.kind.startsWith('app.') ? 1 : FEW);
    for (const [index, name] of (isForMany ? [MANY] : names).entries()) {
      const id = `${event.offset.toString(36)}-${index}`;
      this.set(id, { id, name, signal, readBy: [] });
      if (this.#byName.count(name) > LIMITS.newsPerName) {
        const [oldest = ''] = this.#byName.ids([name]);
        this.set(oldest, undefined);
      }
    }
  }

  #markRead(ids: string[], { agent = '', tsMs }: FeedEvent): void {
    for (const id of ids) {
      const item = this.get(id);
      if (!item) continue;
      const isForOneAgent = item.name === agent && agent.includes('@');
      const readAtMs = item.readAtMs ?? (reaches(item.name, agent) ? tsMs : undefined);
      const read = { ...item, readBy: [...item.readBy, agent], readAtMs };
      this.set(id, isForOneAgent ? undefined : read);
    }
  }

  #forgetReadBefore(ms: number): void {
    for (let id; (id = this.#read.oldest) && (this.require(id).readAtMs ?? 0) < ms;) {
      this.set(id, undefined);
    }
  }
}

function isFor({ name, signal }: Item, names: string[]): boolean {
  return names.some((each) => (name === MANY ? signal.to?.includes(each) : each === name));
}
