import { EventEmitter, once } from 'node:events';
import { type Actor, type ActorContext, withOptions } from 'boardcast/actors';
import { type Line, MODERATOR, Refusal, type ROOM } from './contracts.js';

const KEPT_LINES = 100;

export class Room implements Actor<typeof ROOM> {
  readonly #context: ActorContext;
  readonly #lines: Line[] = [];
  readonly #news = new EventEmitter().setMaxListeners(0);

  constructor(context: ActorContext) {
    this.#context = context;
  }

  async post(author: string, draft: string): Promise<Line> {
    if (draft.trim() === '') throw new Refusal(`${this.#context.key} takes no empty lines`);
    // A room is serial, so no other post can take this number during the await.
    const number = (this.#lines.at(-1)?.number ?? 0) + 1;
    const moderator = withOptions(this.#context.ref(MODERATOR), { timeoutMs: 5_000 });
    const line = { number, author, text: await moderator.clean(draft) };
    if (this.#lines.push(line) > KEPT_LINES) this.#lines.shift();
    this.#news.emit('line');
    return line;
  }

  /** A slow reader holds up only this loop. It sees by the numbers what it has missed. */
  async *follow(): AsyncIterable<Line> {
    const signal = this.#context.signal();
    for (let last = 0; ;) {
      const next = this.#lines.find(({ number }) => number > last);
      if (next) {
        last = next.number;
        yield next;
      } else await once(this.#news, 'line', { signal });
    }
  }
}
