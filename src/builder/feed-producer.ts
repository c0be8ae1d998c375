import type { LogId } from '../journal/entry.js';
import type { EventPage, Range } from '../journal/feed/reading.js';
import { asRefusal } from '../protocol/errors.js';
import { kindFilter } from '../protocol/kinds.js';
import { LIMITS } from '../protocol/limits.js';
import { feedMessage, type Message } from '../protocol/messages.js';
import { idOf, positionOf } from '../protocol/position.js';
import type { Cancel } from '../runtime/clock.js';
import { getOrCreate, MultiMap } from '../runtime/collections.js';
import type { FeedTopic } from '../runtime/streams.js';
import {
  errorSegment,
  type Producer,
  type ProjectCut,
  readyMessage,
  type Request,
  type Segment,
  type Workshop,
} from './producer.js';

const PAGE = { limit: LIMITS.pageRows, bytes: LIMITS.feedMessageBytes };
const BOOKMARK_MS = 1_000;

/** The event feed of one log: one read of the store for all its live subscribers. */
export class FeedProducer implements Producer<FeedTopic> {
  readonly #workshop: Workshop;
  readonly #log: LogId;
  #epoch = '';
  /** Live subscribers have been sent everything through here. Unknown until the first page. */
  #live: number | undefined;
  #head = 0;
  /** What the last advance read, and the message that each filter makes of it. */
  #read: EventPage | undefined;
  readonly #messages = new Map<string | undefined, Message | undefined>();
  #failure: Segment | undefined;
  /** The filters that have hidden events since they last sent anything. */
  #unmarked = new Set<string | undefined>();
  #toBookmark = new Set<string | undefined>();
  #isBookmarkDue = false;
  #cancelBookmark: Cancel | undefined;

  constructor(workshop: Workshop, log: string) {
    this.#workshop = workshop;
    this.#log = { project: workshop.project, log };
  }

  async advance({ journal }: ProjectCut): Promise<boolean> {
    this.#head = Math.max(this.#head, journal?.heads.get(this.#log.log) ?? 0);
    this.#read = this.#failure = undefined;
    this.#messages.clear();
    this.#toBookmark = this.#isBookmarkDue ? this.#unmarked : new Set();
    if (this.#isBookmarkDue) [this.#unmarked, this.#isBookmarkDue] = [new Set(), false];
    if (this.#live !== undefined && this.#live < this.#head) await this.#readOn(this.#live);
    return this.#read !== undefined || this.#failure !== undefined || this.#toBookmark.size > 0;
  }

  batch({ kinds }: FeedTopic): Segment | undefined {
    if (this.#failure) return this.#failure;
    if (!this.#messages.has(kinds)) this.#messages.set(kinds, this.#liveMessage(kinds));
    const message = this.#messages.get(kinds);
    return message && { messages: [message], position: message.id };
  }

  async pages(requests: Request<FeedTopic>[]): Promise<(Segment | undefined)[]> {
    const live = this.#live ?? (await this.#findHead());
    const nearReads = new Map<number, Promise<EventPage>>();
    const far = new MultiMap<string, Request<FeedTopic>>();
    const pages = requests.map(async (request): Promise<Segment | undefined> => {
      const { reason, position = '', channel } = request;
      const after = Number(positionOf(position).cursor);
      const opening =
        reason === 'connect' ? [readyMessage(this.#workshop, this.#epoch, after)] : [];
      if (after === live) return { messages: opening, live: true };
      // One that is near is read for within the pass, so that it meets the live cursor exactly.
      if (after < live && live - after <= LIMITS.nearEvents) {
        const read = (): Promise<EventPage> =>
          this.#workshop.journal.readEvents(this.#range(after, live));
        const page = await getOrCreate(nearReads, after, read).then(
          (events) => this.#nearPage(events, channel.topic, live),
          endWith,
        );
        return { ...page, messages: [...opening, ...page.messages] };
      }
      // One that is ahead knows of a commit that no pass has read yet, and asks again.
      if (after > live || reason === 'connect') return { messages: opening, more: true };
      far.add(`${after} ${channel.key}`, request);
      return undefined;
    });
    for (const key of far.keys()) this.#readInBulk([...far.get(key)], live);
    return Promise.all(pages);
  }

  stop(): void {
    this.#cancelBookmark?.();
  }

  async #findHead(): Promise<number> {
    const { epoch, offset } = await this.#workshop.journal.locate(this.#log, {});
    this.#epoch = epoch;
    return (this.#live = offset);
  }

  async #readOn(live: number): Promise<void> {
    try {
      this.#read = await this.#workshop.journal.readEvents(this.#range(live, this.#head));
      this.#live = this.#read.lastOffset;
      if (this.#live < this.#head) this.#workshop.wake();
    } catch (error) {
      // The journal's return restarts the builder. Any other failure is final for those who are live.
      if (asRefusal(error).details?.actor !== undefined) return;
      this.#failure = errorSegment(error);
      this.#live = this.#head;
    }
  }

  #liveMessage(kinds: string | undefined): Message | undefined {
    const isWanted = kindFilter(kinds);
    const events = this.#read?.events.filter(({ kind }) => isWanted(kind)) ?? [];
    if (events.length > 0 || this.#toBookmark.has(kinds)) {
      this.#unmarked.delete(kinds);
      return feedMessage(this.#epoch, events, this.#live ?? 0);
    }
    if (this.#read) this.#bookmarkLater(kinds);
    return undefined;
  }

  #bookmarkLater(kinds: string | undefined): void {
    this.#unmarked.add(kinds);
    this.#cancelBookmark ??= this.#workshop.clock.after(BOOKMARK_MS, () => {
      this.#cancelBookmark = undefined;
      this.#isBookmarkDue = true;
      this.#workshop.wake();
    });
  }

  #nearPage({ events, lastOffset }: EventPage, { kinds }: FeedTopic, live: number): Segment {
    const isWanted = kindFilter(kinds);
    const message = feedMessage(
      this.#epoch,
      events.filter(({ kind }) => isWanted(kind)),
      lastOffset,
    );
    const isLive = lastOffset === live;
    return { messages: [message], position: message.id, live: isLive, more: !isLive };
  }

  /** The requests are alike, and share the read. No pass waits for it. */
  #readInBulk(requests: Request<FeedTopic>[], live: number): void {
    const [{ position = '', channel }] = requests as [Request<FeedTopic>];
    const range = this.#range(Number(positionOf(position).cursor), live);
    const page = this.#workshop.journal
      .readEventsInBulk({ ...range, kinds: channel.topic.kinds }, channel.form)
      .then(({ frames, lastOffset }): Segment => {
        return { messages: [], frames, position: idOf(this.#epoch, lastOffset), more: true };
      }, endWith);
    this.#workshop.answerLater(requests, page);
  }

  #range(after: number, through: number): Range {
    return { log: this.#log, after, through, ...PAGE };
  }
}

/** A pruned position ends the stream. Any other failure may pass, and the builder tries again. */
function endWith(error: unknown): Segment {
  if (asRefusal(error).code !== 'cursor_pruned') throw error;
  return errorSegment(error);
}
