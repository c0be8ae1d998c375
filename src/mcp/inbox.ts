import { asRefusal } from '../protocol/errors.js';
import type { Fields } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import type { Output } from '../protocol/operations/index.js';
import type { CallBoard, Identity } from './toolbox.js';
import { quoted, waitingFor } from './waiting-for.js';

type Signals = Output<'signals/list'>;

const SIGNALS_TAKEN = 20;
const UNREAD_COUNTED = 100;

/** How far each agent has read its signals, so that no model has to carry a cursor. */
export class Inbox {
  /** Least recently used first. An agent that is dropped gets its old signals again. */
  readonly #positions = new Map<string, { epoch: string; after: string }>();

  /** Waits for signals. Those that it returns count as read, unless the call was aborted. */
  async take(
    call: CallBoard,
    identity: Identity,
    input: Fields,
    signal: AbortSignal,
  ): Promise<Signals> {
    const page = await this.#unread(call, identity, { ...input, limit: SIGNALS_TAKEN }, signal);
    signal.throwIfAborted();
    this.#positions.delete(keyOf(identity));
    this.#positions.set(keyOf(identity), { epoch: page.epoch, after: page.cursor });
    const [oldest = ''] = this.#positions.keys();
    if (this.#positions.size > LIMITS.peersPerProject) this.#positions.delete(oldest);
    return page;
  }

  async summary(call: CallBoard, identity: Identity): Promise<string[]> {
    if (identity.agent === undefined) return [];
    const [{ blackboard }, { signals, next }] = await Promise.all([
      call('blackboard/get', { project: identity.project }),
      this.#unread(call, identity, { limit: UNREAD_COUNTED }),
    ]);
    const lines = waitingFor(identity.agent, blackboard);
    const last = signals.at(-1);
    if (!last) return lines;
    const count = next ? `over ${signals.length}` : signals.length;
    const example = `${last.kind} ${quoted(last.summary)}`;
    return [...lines, `Unread signals: ${count}, such as ${example} (signals_wait)`];
  }

  async #unread(
    call: CallBoard,
    identity: Identity,
    input: Fields,
    signal?: AbortSignal,
  ): Promise<Signals> {
    const query = { ...input, project: identity.project, for: identity.agent };
    try {
      return await call(
        'signals/list',
        { ...query, ...this.#positions.get(keyOf(identity)) },
        signal,
      );
    } catch (error) {
      // After a restart, or a long absence, every signal that the server still has is unread.
      if (asRefusal(error).code !== 'cursor_pruned') throw error;
      this.#positions.delete(keyOf(identity));
      return call('signals/list', query, signal);
    }
  }
}

function keyOf({ project, agent }: Identity): string {
  return `${project}\n${agent}`;
}
