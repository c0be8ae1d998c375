import { asRefusal } from '../protocol/errors.js';
import type { Call } from './calls.js';
import { isPassing } from './refusal.js';

interface Consumer {
  project?: string;
  graph?: string;
  consumer?: string;
}

/** Commits a consumer's newest place, one commit at a time, so its loop never waits for a sync. */
export class Committer {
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
    this.#running ??= this.#catchUp();
  }

  async settled(): Promise<void> {
    await this.#running;
  }

  async #catchUp(): Promise<void> {
    try {
      while (this.#wanted && this.#wanted.offset !== this.#committedOffset) {
        const place = this.#wanted;
        await this.#commit(place);
        this.#committedOffset = place.offset;
      }
    } catch (error) {
      // A lost commit costs only a repeat, and the next one, or the next reconnect, makes it good.
      if (!isPassing(asRefusal(error))) this.#onRefusal(error);
    }
    this.#running = undefined;
  }

  async #commit(place: { epoch: string; offset: number }): Promise<void> {
    const { project, graph, consumer } = this.#consumer;
    const input = { project, consumer, ...place };
    if (graph === undefined) await this.#call('events/commit', input);
    else await this.#call('graph-events/commit', { ...input, graph });
  }
}
