import { asRefusal, BoardcastError } from '../protocol/errors.js';
import type { Output } from '../protocol/operations/index.js';
import { type CallInput, isUnavailable } from './calls.js';
import type { LiveConnection } from './live-connection.js';
import { isPassing } from './refusal.js';
import type { Subscription } from './subscription.js';
import { backoffMs, type Cancel, type Timing } from './timing.js';

export interface PresenceOptions {
  project?: string;
  agent?: string;
  /** Attaching, or announcing again, was refused for a reason that won't pass. */
  onError?: (error: BoardcastError) => void;
}

type Announce = Pick<CallInput<'peers/announce'>, 'intent' | 'paths' | 'name'>;

// A retry could land on the next socket, where the peer it names has departed.
const ONCE = { retries: 0 };

/** Keeps one peer on the board, with its announcements, through reconnects and restarts. */
export class Presence {
  readonly #connection: LiveConnection;
  readonly #timing: Timing;
  readonly #who: Pick<PresenceOptions, 'project' | 'agent'>;
  readonly #onError: PresenceOptions['onError'];
  readonly #announcements = new Map<string | undefined, Announce>();
  readonly #resyncs: Subscription;
  readonly #stopListening: Cancel;
  #peer: string | undefined;
  #isInDoubt = true;
  #isDetached = false;
  #lastTurn: Promise<unknown> = Promise.resolve();
  #cancelRetry: Cancel | undefined;

  constructor(connection: LiveConnection, timing: Timing, { onError, ...who }: PresenceOptions) {
    this.#connection = connection;
    this.#timing = timing;
    this.#who = who;
    this.#onError = onError;
    this.#resyncs = connection.subscribe(
      { follow: 'blackboard', frames: 'signals', project: who.project },
      { onMessage: ({ event }) => event === 'stream.resync' && this.#repair(), onError },
    );
    this.#stopListening = connection.onStatus((status) => {
      if (status !== 'live') this.#peer = undefined;
      this.#repair();
    });
    this.#repair();
  }

  /** The id of the peer, which changes with each reconnect; undefined while there is none. */
  get peer(): string | undefined {
    return this.#peer;
  }

  /** After `unavailable` it is remembered all the same, and made once the server is back. */
  announce({ intent, paths, name }: Announce): Promise<Output<'peers/announce'>> {
    const announcement = { intent, paths: paths && [...paths], name };
    return this.#inTurn(async () => {
      if (this.#isDetached) throw new BoardcastError('invalid', 'this presence has detached');
      try {
        await this.#restore();
        const answer = await this.#announce(announcement).catch(async (error: unknown) => {
          if (!isGone(error)) throw error;
          this.#isInDoubt = true;
          await this.#restore();
          return this.#announce(announcement);
        });
        this.#announcements.set(name, announcement);
        return answer;
      } catch (error) {
        if (isUnavailable(error)) {
          this.#announcements.set(name, announcement);
          this.#repair();
        }
        throw error;
      }
    });
  }

  /** Takes back the announcement of that name, or the unnamed one. It is never made again. */
  withdraw(name?: string): Promise<void> {
    return this.#inTurn(async () => {
      const peer = this.#peer;
      if (!this.#announcements.delete(name) || peer === undefined) return;
      await this.#connection
        .call('peers/withdraw', { ...this.#who, peer, name }, ONCE)
        .catch(unlessGone);
    });
  }

  detach(): Promise<void> {
    this.#stopListening();
    this.#resyncs.close();
    return this.#inTurn(async () => {
      const peer = this.#peer;
      this.#isDetached = true;
      this.#peer = undefined;
      this.#cancelRetry?.();
      if (peer === undefined || this.#connection.status !== 'live') return;
      await this.#connection.call('peers/detach', { ...this.#who, peer }, ONCE).catch(unlessGone);
    });
  }

  #repair(failures = 0): void {
    this.#isInDoubt = true;
    this.#cancelRetry?.();
    if (this.#connection.status !== 'live') return;
    this.#inTurn(() => this.#restore()).catch((error: unknown) => {
      if (!isPassing(asRefusal(error))) return this.#onError?.(asRefusal(error));
      if (this.#connection.status !== 'live') return;
      const delayMs = backoffMs(this.#timing, failures);
      this.#cancelRetry = this.#timing.after(delayMs, () => this.#repair(failures + 1));
    });
  }

  async #restore(): Promise<void> {
    if (!this.#isInDoubt || this.#isDetached) return;
    this.#isInDoubt = false;
    try {
      if (!(await this.#isAttached())) {
        this.#peer = (await this.#connection.call('peers/attach', this.#who, ONCE)).peer.id;
      }
      for (const announcement of this.#announcements.values()) await this.#announce(announcement);
    } catch (error) {
      this.#isInDoubt = true;
      throw error;
    }
  }

  /** A resync doesn't say whether the board lost its peers, or only this reader its place. */
  async #isAttached(): Promise<boolean> {
    if (this.#peer === undefined) return false;
    const input = { ...this.#who, peer: this.#peer };
    const answer = await this.#connection.call('peers/heartbeat', input, ONCE).catch(unlessGone);
    return answer !== undefined;
  }

  #announce(announcement: Announce): Promise<Output<'peers/announce'>> {
    const input = { ...this.#who, ...announcement, peer: this.#peer };
    return this.#connection.call('peers/announce', input, ONCE);
  }

  /** One step at a time, so that a repair can't overtake a withdrawal and undo it. */
  #inTurn<Result>(step: () => Promise<Result>): Promise<Result> {
    const turn = this.#lastTurn.then(step);
    this.#lastTurn = turn.catch(() => {});
    return turn;
  }
}

/** Another call of the same agent may detach the peer, and removing its project does. */
function isGone(error: unknown): boolean {
  return asRefusal(error).code === 'not_found';
}

function unlessGone(error: unknown): undefined {
  if (!isGone(error)) throw error;
  return undefined;
}
