import { asRefusal, BoardcastError } from '../protocol/errors.js';
import type { Output } from '../protocol/operations/index.js';
import { type CallInput, isUnavailable } from './calls.js';
import { isTransient } from './refusal.js';
import type { Subscribable, Subscription } from './subscription.js';
import { backoffMs, type Cancel, type Timing } from './timing.js';

export interface PresenceOptions {
  project?: string;
  agent?: string;
  /** Attaching, or announcing again, was refused and a retry would not help. */
  onError?: (error: BoardcastError) => void;
}

type Announce = Pick<CallInput<'peers/announce'>, 'intent' | 'paths' | 'name'>;

// A retry could land on the next socket, where the peer it names has departed.
const NO_RETRY = { retries: 0 };

/** Keeps one peer on the board, with its announcements, through reconnects and restarts. */
export class Presence {
  readonly #connection: Subscribable;
  readonly #timing: Timing;
  readonly #who: Pick<PresenceOptions, 'project' | 'agent'>;
  readonly #onError: PresenceOptions['onError'];
  readonly #announcements = new Map<string | undefined, Announce>();
  readonly #resyncs: Subscription;
  readonly #stopListening: Cancel;
  #peer: string | undefined;
  #needsRestore = true;
  #isDetached = false;
  #lastStep: Promise<unknown> = Promise.resolve();
  #cancelRetry: Cancel | undefined;

  constructor(connection: Subscribable, timing: Timing, { onError, ...who }: PresenceOptions) {
    this.#connection = connection;
    this.#timing = timing;
    this.#who = who;
    this.#onError = onError;
    this.#resyncs = connection.subscribe(
      { follow: 'blackboard', frames: 'signals', project: who.project },
      { onMessage: ({ event }) => event === 'stream.resync' && this.#scheduleRestore(), onError },
    );
    this.#stopListening = connection.onStatus((status) => {
      if (status !== 'live') this.#peer = undefined;
      this.#scheduleRestore();
    });
    this.#scheduleRestore();
  }

  /** The id of the peer, which changes with each reconnect; undefined while there is none. */
  get peer(): string | undefined {
    return this.#peer;
  }

  /** After `unavailable` it is remembered all the same, and made once the server is back. */
  announce({ intent, paths, name }: Announce): Promise<Output<'peers/announce'>> {
    const announcement = { intent, paths: paths && [...paths], name };
    return this.#enqueue(async () => {
      if (this.#isDetached) throw new BoardcastError('invalid', 'this presence has detached');
      try {
        await this.#restore();
        const answer = await this.#announce(announcement).catch(async (error: unknown) => {
          if (!isNotFound(error)) throw error;
          this.#needsRestore = true;
          await this.#restore();
          return this.#announce(announcement);
        });
        this.#announcements.set(name, announcement);
        return answer;
      } catch (error) {
        if (isUnavailable(error)) {
          this.#announcements.set(name, announcement);
          this.#scheduleRestore();
        }
        throw error;
      }
    });
  }

  /** Takes back the announcement of that name, or the unnamed one. It is never made again. */
  withdraw(name?: string): Promise<void> {
    return this.#enqueue(async () => {
      const peer = this.#peer;
      if (!this.#announcements.delete(name) || peer === undefined) return;
      await this.#connection
        .call('peers/withdraw', { ...this.#who, peer, name }, NO_RETRY)
        .catch(ignoreNotFound);
    });
  }

  detach(): Promise<void> {
    this.#stopListening();
    this.#resyncs.close();
    return this.#enqueue(async () => {
      const peer = this.#peer;
      this.#isDetached = true;
      this.#peer = undefined;
      this.#cancelRetry?.();
      if (peer === undefined || this.#connection.status !== 'live') return;
      await this.#connection
        .call('peers/detach', { ...this.#who, peer }, NO_RETRY)
        .catch(ignoreNotFound);
    });
  }

  #scheduleRestore(failures = 0): void {
    this.#needsRestore = true;
    this.#cancelRetry?.();
    if (this.#connection.status !== 'live') return;
    this.#enqueue(() => this.#restore()).catch((error: unknown) => {
      if (!isTransient(asRefusal(error))) return this.#onError?.(asRefusal(error));
      if (this.#connection.status !== 'live') return;
      const delayMs = backoffMs(this.#timing, failures);
      this.#cancelRetry = this.#timing.after(delayMs, () => this.#scheduleRestore(failures + 1));
    });
  }

  async #restore(): Promise<void> {
    if (!this.#needsRestore || this.#isDetached) return;
    this.#needsRestore = false;
    try {
      if (!(await this.#isAttached())) {
        this.#peer = (await this.#connection.call('peers/attach', this.#who, NO_RETRY)).peer.id;
      }
      for (const announcement of this.#announcements.values()) await this.#announce(announcement);
    } catch (error) {
      this.#needsRestore = true;
      throw error;
    }
  }

  /** A resync doesn't say whether the board lost its peers, or only this reader its position. */
  async #isAttached(): Promise<boolean> {
    if (this.#peer === undefined) return false;
    const input = { ...this.#who, peer: this.#peer };
    const answer = await this.#connection
      .call('peers/heartbeat', input, NO_RETRY)
      .catch(ignoreNotFound);
    return answer !== undefined;
  }

  #announce(announcement: Announce): Promise<Output<'peers/announce'>> {
    const input = { ...this.#who, ...announcement, peer: this.#peer };
    return this.#connection.call('peers/announce', input, NO_RETRY);
  }

  /** One step at a time, so that a restore can't overtake a withdrawal and undo it. */
  #enqueue<Result>(step: () => Promise<Result>): Promise<Result> {
    const result = this.#lastStep.then(step);
    this.#lastStep = result.catch(() => {});
    return result;
  }
}

/** Another call of the same agent may detach the peer, and removing its project does. */
function isNotFound(error: unknown): boolean {
  return asRefusal(error).code === 'not_found';
}

function ignoreNotFound(error: unknown): undefined {
  if (!isNotFound(error)) throw error;
  return undefined;
}
