import { asRefusal, BoardcastError } from '../protocol/errors.js';
import type { Message } from '../protocol/messages.js';
import { positionOf } from '../protocol/position.js';
import type { FeedEvent } from '../protocol/rows.js';
import type { FollowInput } from '../protocol/streams.js';
import type { Call } from './calls.js';
import { isTransient } from './refusal.js';
import type { Subscribable } from './subscription.js';

export interface FeedOptions {
  project?: string;
  /** A registered graph, whose log is followed in position of the root's. */
  graph?: string;
  /** Starts after this consumer's commit, and commits each transaction once it is handled. */
  consumer?: string;
  /** The offset to start after. It overrides the consumer's; with neither, the feed starts now. */
  after?: number;
  epoch?: string;
  /** Such as `claim.*,ticket.created`. */
  kinds?: string;
  /** Holding more events than this, the iterator stops receiving until the loop has caught up. */
  bufferEvents?: number;
  /** Ends the loop, without an error, after the current transaction. */
  signal?: AbortSignal;
}

/** One message of the stream: whole transactions, and the position after them. */
interface Batch {
  events: FeedEvent[];
  id: string;
}

export async function* readFeed(
  connection: Subscribable,
  call: Call,
  { bufferEvents = 10_000, signal, ...query }: FeedOptions,
): AsyncGenerator<FeedEvent[], void> {
  const batches: Batch[] = [];
  let heldEvents = 0;
  let isPaused = false;
  let failure: unknown;
  let wake = (): void => {};
  const onInterrupt = (): void => wake();
  const isStopped = (): boolean => signal?.aborted === true || connection.status === 'closed';
  const weightOf = ({ events }: Batch): number => Math.max(events.length, 1);

  function onError(error: unknown): void {
    failure ??= error;
    subscription.close();
    wake();
  }

  function onMessage({ event, id, data }: Message): void {
    if (event === 'stream.resync') onError(new BoardcastError('cursor_pruned', data.reason));
    if (id === undefined || (event !== 'feed.events' && event !== 'stream.ready')) return;
    const batch = { id, events: event === 'feed.events' ? data.events : [] };
    batches.push(batch);
    heldEvents += weightOf(batch);
    if (heldEvents > bufferEvents && event === 'feed.events') {
      isPaused = true;
      subscription.pause();
    }
    wake();
  }

  const { graph, ...position } = query;
  const follow: FollowInput =
    graph === undefined
      ? { ...position, follow: 'events' }
      : { ...position, follow: 'graph-events', graph };
  const subscription = connection.subscribe(follow, { onMessage, onError });
  const committer = new Committer(call, query, onError);
  const stopListening = connection.onStatus(onInterrupt);
  signal?.addEventListener('abort', onInterrupt);

  try {
    while (!isStopped()) {
      const batch = batches.shift();
      if (batch) {
        const { epoch, cursor } = positionOf(batch.id);
        for (const transaction of transactionsOf(batch.events)) {
          yield transaction;
          committer.advance(epoch, transaction.at(-1)?.offset ?? 0);
          if (isStopped()) break;
        }
        if (!isStopped()) committer.advance(epoch, Number(cursor));
        heldEvents -= weightOf(batch);
      } else if (failure !== undefined) break;
      else if (isPaused) {
        isPaused = false;
        subscription.resume();
      } else await new Promise<void>((resolve) => (wake = resolve));
    }
  } finally {
    subscription.close();
    stopListening();
    signal?.removeEventListener('abort', onInterrupt);
    await committer.settled();
  }
  failure ??= connection.status === 'closed' ? connection.error : undefined;
  if (failure !== undefined) throw failure;
}

function transactionsOf(events: readonly FeedEvent[]): FeedEvent[][] {
  const transactions: FeedEvent[][] = [];
  for (const event of events) {
    const last = transactions.at(-1);
    if (last?.[0]?.tx === event.tx) last.push(event);
    else transactions.push([event]);
  }
  return transactions;
}

interface Consumer {
  project?: string;
  graph?: string;
  consumer?: string;
}

/** Commits a consumer's newest position, one commit at a time, so its loop never waits for a sync. */
class Committer {
  readonly #call: Call;
  readonly #consumer: Consumer;
  readonly #onRefusal: (error: unknown) => void;
  #wanted: { epoch: string; offset: number } | undefined;
  #committedOffset: number | undefined;
  #running: Promise<void> | undefined;

  constructor(call: Call, consumer: Consumer, onRefusal: (error: unknown) => void) {
    this.#call = call;
    this.#consumer = consumer;
    this.#onRefusal = onRefusal;
  }

  advance(epoch: string, offset: number): void {
    if (this.#consumer.consumer === undefined || offset === this.#committedOffset) return;
    this.#wanted = { epoch, offset };
    this.#running ??= this.#commitNewest();
  }

  async settled(): Promise<void> {
    await this.#running;
  }

  async #commitNewest(): Promise<void> {
    try {
      while (this.#wanted && this.#wanted.offset !== this.#committedOffset) {
        const position = this.#wanted;
        await this.#commit(position);
        this.#committedOffset = position.offset;
      }
    } catch (error) {
      // A lost commit costs only a repeat, and the next one, or the next reconnect, replaces it.
      if (!isTransient(asRefusal(error))) this.#onRefusal(error);
    }
    this.#running = undefined;
  }

  async #commit(position: { epoch: string; offset: number }): Promise<void> {
    const { project, graph, consumer } = this.#consumer;
    const input = { project, consumer, ...position };
    if (graph === undefined) await this.#call('events/commit', input);
    else await this.#call('graph-events/commit', { ...input, graph });
  }
}
