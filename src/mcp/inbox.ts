import { asRefusal } from '../protocol/errors.js';
import type { Fields } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import type { Output } from '../protocol/operations/index.js';
import type { CallBoard, Caller } from './backend.js';
import { quoted, waitingFor } from './waiting-for.js';

type Signals = Output<'signals/list'>;

const SIGNALS_TAKEN = 20;
const UNREAD_COUNTED = 100;

/** How far each agent has read its signals, so that no model has to carry a cursor. */
export class Inbox {
  /** Least recently used first. An agent that is dropped hears its old signals again. */
  readonly #positions = new Map<string, { epoch: string; after: string }>();

  /** Waits for signals. Those that it returns count as read, unless the caller has given up. */
  async take(
    call: CallBoard,
    caller: Caller,
    input: Fields,
    signal: AbortSignal,
  ): Promise<Signals> {
    const page = await this.#unread(call, caller, { ...input, limit: SIGNALS_TAKEN }, signal);
    signal.throwIfAborted();
    this.#positions.delete(keyOf(caller));
    this.#positions.set(keyOf(caller), { epoch: page.epoch, after: page.cursor });
    const [oldest = ''] = this.#positions.keys();
    if (this.#positions.size > LIMITS.peersPerProject) this.#positions.delete(oldest);
    return page;
  }

  async summary(call: CallBoard, caller: Caller): Promise<string[]> {
    if (caller.agent === undefined) return [];
    const [{ blackboard }, { signals, next }] = await Promise.all([
      call('blackboard/get', { project: caller.project }),
      this.#unread(call, caller, { limit: UNREAD_COUNTED }),
    ]);
    const lines = waitingFor(caller.agent, blackboard);
    const last = signals.at(-1);
    if (!last) return lines;
    const count = next ? `over ${signals.length}` : signals.length;
    const example = `${last.kind} ${quoted(last.summary)}`;
    return [...lines, `Unread signals: ${count}, such as ${example} (signals_wait)`];
  }

  async #unread(
    call: CallBoard,
    caller: Caller,
    input: Fields,
    signal?: AbortSignal,
  ): Promise<Signals> {
    const query = { ...input, project: caller.project, for: caller.agent };
    try {
      return await call(
        'signals/list',
        { ...query, ...this.#positions.get(keyOf(caller)) },
        signal,
      );
    } catch (error) {
      // After a restart, or a long absence, every signal that the server still has is unread.
      if (asRefusal(error).code !== 'cursor_pruned') throw error;
      this.#positions.delete(keyOf(caller));
      return call('signals/list', query, signal);
    }
  }
}

function keyOf({ project, agent }: Caller): string {
  return `${project}\n${agent}`;
}
