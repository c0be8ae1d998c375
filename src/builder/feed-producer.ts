import { LRUCache } from 'lru-cache';
import { getOrCreate, MultiMap } from '../common/collections.js';
import { ignore } from '../common/log.js';
import { JOURNAL, type JournalRef } from '../contracts/actors.js';
import type { ProjectCut } from '../contracts/changes.js';
import {
  type EncodedPage,
  eventFilter,
  type EventPage,
  type EventRange,
  type LogId,
  messageOfPage,
} from '../contracts/feed.js';
import { asRefusal } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { Message } from '../protocol/messages.js';
import { idOf, positionOf } from '../protocol/position.js';
import type { TopicOf } from '../protocol/streams.js';
import type { Cancel } from '../runtime/index.js';
import { FeedTail } from './feed-tail.js';
import {
  type Chunk,
  errorChunk,
  type Producer,
  type ProducerContext,
  readyMessage,
  type Request,
} from './producer.js';

type FeedTopic = TopicOf<'events'>;

const PAGE = { limit: LIMITS.pageRows, bytes: LIMITS.feedMessageBytes };
const BOOKMARK_MS = 1_000;
const BUSY_PAUSE_MS = 250;
const READ_AHEAD = { pages: 16, keptMs: 5_000 };

/** The event feed of one log: live subscribers get what the journal pushes, and others pages of the store. */
export class FeedProducer implements Producer<FeedTopic> {
  readonly #context: ProducerContext;
  readonly #journal: JournalRef;
  readonly #log: LogId;
  readonly #tail = new FeedTail();
  /** Pages that are read while their subscribers read the one before. */
  readonly #readAhead = new LRUCache<string, Promise<EncodedPage>>({ max: READ_AHEAD.pages });
  #epoch = '';
  /** Live subscribers have been sent everything through here. Unknown until the first page. */
  #live: number | undefined;
  /** The read of events that the tail lacks, from its start until a pass has sent its outcome. */
  #gap: { page?: EventPage; failure?: Chunk } | undefined;
  /** What the last advance took, and the message that each filter makes of it. */
  #read: EventPage | undefined;
  readonly #messages = new Map<string | undefined, Message | undefined>();
  #failure: Chunk | undefined;
  /** The filters that have hidden events since they last sent anything. */
  #unmarked = new Set<string | undefined>();
  #toBookmark = new Set<string | undefined>();
  #isBookmarkDue = false;
  #cancelBookmark: Cancel | undefined;

  constructor(context: ProducerContext, { project, log }: FeedTopic) {
    this.#context = context;
    this.#journal = context.ref(JOURNAL);
    this.#log = { project, log };
    this.#journal.watch(project, `log ${log}`);
  }

  take({ changes, wasRemoved }: ProjectCut): void {
    if (wasRemoved) this.#readAhead.clear();
    for (const transaction of changes.flatMap(({ transactions }) => transactions)) {
      if (transaction.log === this.#log.log) this.#tail.add(transaction);
    }
  }

  advance(): boolean {
    this.#read = this.#failure = undefined;
    this.#messages.clear();
    this.#toBookmark = this.#isBookmarkDue ? this.#unmarked : new Set();
    if (this.#isBookmarkDue) [this.#unmarked, this.#isBookmarkDue] = [new Set(), false];
    if (this.#live !== undefined) this.#moveOn(this.#live);
    return this.#read !== undefined || this.#failure !== undefined || this.#toBookmark.size > 0;
  }

  batch({ kinds }: FeedTopic): Chunk | undefined {
    if (this.#failure) return this.#failure;
    if (!this.#messages.has(kinds)) this.#messages.set(kinds, this.#liveMessage(kinds));
    const message = this.#messages.get(kinds);
    return message && { messages: [message], position: message.id };
  }

  async pages(requests: Request<FeedTopic>[]): Promise<(Chunk | undefined)[]> {
    const live = this.#live ?? (await this.#findHead());
    const nearReads = new Map<number, Promise<EventPage>>();
    const far = new MultiMap<string, Request<FeedTopic>>();
    const pages = requests.map(async (request): Promise<Chunk | undefined> => {
      const { reason, position = '', channel } = request;
      const after = Number(positionOf(position).cursor);
      const opening = reason === 'connect' ? [readyMessage(this.#context, this.#epoch, after)] : [];
      if (after === live) return { messages: opening, live: true };
      // One that is near is read for within the pass, so that it meets the live cursor exactly.
      if (after < live && live - after <= LIMITS.nearEvents) {
        const read = (): Promise<EventPage> => this.#journal.readEvents(this.#range(after, live));
        const page = await getOrCreate(nearReads, after, read).then(
          (events) => this.#nearPage(events, channel.topic, live),
          endWith,
        );
        return { ...page, messages: [...opening, ...page.messages] };
      }
      // One that is ahead knows of a commit that no pass has read yet, and asks again.
      if (after > live) return { messages: opening, more: 'when-read' };
      if (reason === 'connect') return { messages: opening, more: 'now' };
      far.add(`${after} ${channel.key}`, request);
      return undefined;
    });
    for (const key of far.keys()) this.#readInBulk([...far.get(key)], live);
    return Promise.all(pages);
  }

  stop(): void {
    this.#cancelBookmark?.();
    this.#journal.unwatch(this.#log.project, `log ${this.#log.log}`);
  }

  async #findHead(): Promise<number> {
    const { epoch, offset } = await this.#journal.locate(this.#log, {});
    this.#epoch = epoch;
    return (this.#live = offset);
  }

  #moveOn(live: number): void {
    const { head } = this.#tail;
    this.#read = this.#gap ? this.#gap.page : this.#tail.take(live);
    this.#failure = this.#gap?.failure;
    if (this.#read || this.#failure) {
      this.#gap = undefined;
      this.#live = this.#read?.lastOffset ?? head;
      if (this.#live < head) this.#context.wake();
    } else if (live < head && !this.#gap) void this.#readGap(live, head);
  }

  async #readGap(live: number, head: number): Promise<void> {
    this.#gap = {};
    try {
      this.#gap = { page: await this.#journal.readEvents(this.#range(live, head)) };
    } catch (error) {
      // The journal's return restarts the builder, and a full mailbox passes. Any other failure is
      // final for those who are live.
      const { code, details } = asRefusal(error);
      if (details?.actor !== undefined) return;
      if (code === 'busy') {
        this.#context.clock.after(BUSY_PAUSE_MS, () => void this.#readGap(live, head));
        return;
      }
      this.#gap = { failure: errorChunk(error) };
    }
    this.#context.wake();
  }

  #liveMessage(kinds: string | undefined): Message | undefined {
    const events = this.#read?.events.filter(eventFilter(kinds)) ?? [];
    if (events.length > 0 || this.#toBookmark.has(kinds)) {
      this.#unmarked.delete(kinds);
      return messageOfPage(this.#epoch, { events, lastOffset: this.#live ?? 0 });
    }
    if (this.#read) this.#bookmarkLater(kinds);
    return undefined;
  }

  #bookmarkLater(kinds: string | undefined): void {
    this.#unmarked.add(kinds);
    this.#cancelBookmark ??= this.#context.clock.after(BOOKMARK_MS, () => {
      this.#cancelBookmark = undefined;
      this.#isBookmarkDue = true;
      this.#context.wake();
    });
  }

  #nearPage({ events, lastOffset }: EventPage, { kinds }: FeedTopic, live: number): Chunk {
    const wanted = events.filter(eventFilter(kinds));
    const message = messageOfPage(this.#epoch, { events: wanted, lastOffset });
    const isLive = lastOffset === live;
    return {
      messages: [message],
      position: message.id,
      live: isLive,
      more: isLive ? undefined : 'when-read',
    };
  }

  /** The requests are alike, and share the read. No pass waits for it. */
  #readInBulk(requests: Request<FeedTopic>[], live: number): void {
    const [{ position = '', channel }] = requests as [Request<FeedTopic>];
    const after = Number(positionOf(position).cursor);
    const keyOf = (offset: number): string => `${offset} ${channel.key}`;
    const read = (offset: number): Promise<EncodedPage> => {
      const range = { ...this.#range(offset, live), kinds: channel.topic.kinds };
      return this.#journal.readEncodedPage(range, channel.encoding);
    };
    const reading = this.#readAhead.get(keyOf(after)) ?? read(after);
    this.#readAhead.delete(keyOf(after));
    const page = reading.then(({ frame, lastOffset }): Chunk => {
      if (live - lastOffset > LIMITS.nearEvents) {
        const key = keyOf(lastOffset);
        const next = this.#readAhead.get(key) ?? read(lastOffset);
        next.catch(ignore);
        this.#readAhead.set(key, next);
        this.#context.clock.after(READ_AHEAD.keptMs, () => this.#readAhead.delete(key));
      }
      return { messages: [], frame, position: idOf(this.#epoch, lastOffset), more: 'when-read' };
    }, endWith);
    void this.#context.answerLater(requests, page);
  }

  #range(after: number, through: number): EventRange {
    return { log: this.#log, after, through, ...PAGE };
  }
}

/** A pruned position ends the stream. Any other failure may pass, and the builder tries again. */
function endWith(error: unknown): Chunk {
  if (asRefusal(error).code !== 'cursor_pruned') throw error;
  return errorChunk(error);
}
