import { MultiMap } from '../../common/collections.js';
import { namesReaching, reaches } from '../../protocol/agents.js';
import { LIMITS, TIMES } from '../../protocol/limits.js';
import type { BoardMessage, FeedEvent, Signal } from '../../protocol/rows.js';
import { newsOfEvent } from '../../protocol/signals.js';
import { Fold } from '../fold.js';
import { IdIndex } from '../id-index.js';
import { Retention } from '../retention.js';
import type { Trial } from '../trial.js';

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
  readonly #startedAtMs: number;

  constructor(trial: Trial, startedAtMs: number) {
    super(trial);
    this.#startedAtMs = startedAtMs;
  }

  /** Oldest first. An event is here twice if it names both the agent and its client. */
  unread(agent: string, reader = agent): Item[] {
    const items = Array.from(this.#byName.ids(namesReaching(agent)), (id) => this.require(id));
    return items.filter(({ name, signal, readBy }) => {
      const isOwnWord = signal.agent === agent && name !== agent;
      return !isOwnWord && !readBy.some((by) => by === agent || by === reader);
    });
  }

  unreadAbout(subject: string | undefined, agent: string): Item[] {
    return this.#about(subject).filter(
      ({ name, readBy }) => reaches(name, agent) && !readBy.includes(agent),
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
    for (const kept of [this.#unread, this.#read]) {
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
    (item.readAtMs === undefined ? this.#unread : this.#read)[change](item);
  }

  #deliver(event: FeedEvent): void {
    const news = newsOfEvent(event);
    if (!news) return;
    const names = [...new Set(event.to)];
    for (const [index, name] of names.entries()) {
      const id = `${event.offset.toString(36)}-${index.toString(36).padStart(4, '0')}`;
      // A copy of a long list for each name in it would grow with its square.
      const to = names.length > LIMITS.namesPerMessage ? [name] : news.to;
      this.set(id, { id, name, signal: { cursor: String(event.offset), ...news, to }, readBy: [] });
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
