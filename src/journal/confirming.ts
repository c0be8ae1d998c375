import { ignore } from '../common/log.js';
import { asRefusal } from '../protocol/errors.js';
import type { Sequencer } from './sequencer.js';

/** What a server that is only a moment behind the others would say wrongly. */
const DOUBTFUL = new Set(['not_found', 'cursor_ahead']);

type Read<Answer> = () => Answer | Promise<Answer>;

/** Reads that must not be misled by a store that is behind. On a lone server each is just the read. */
export class Confirming {
  readonly #sequencer: Sequencer;

  constructor(sequencer: Sequencer) {
    this.#sequencer = sequencer;
  }

  /** Answers from what is here, but refuses only once it has caught up. */
  refusals<Answer>(read: Read<Answer>): Answer | Promise<Answer> {
    try {
      return read();
    } catch (error) {
      if (!this.#sequencer.catchUp || !DOUBTFUL.has(asRefusal(error).code)) throw error;
      return this.always(read);
    }
  }

  always<Answer>(read: Read<Answer>): Answer | Promise<Answer> {
    return this.#sequencer.catchUp?.().then(read) ?? read();
  }

  /** As `always`, but a server that is cut off falls back on `refusals`. */
  ifPossible<Answer>(read: Read<Answer>): Answer | Promise<Answer> {
    const caughtUp = this.#sequencer.catchUp?.().catch(ignore);
    return caughtUp?.then(() => this.refusals(read)) ?? read();
  }
}
