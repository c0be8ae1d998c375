import { openSocket } from '#transport';
import type { BoardcastError } from '../protocol/errors.js';
import { TIMES } from '../protocol/limits.js';
import type { Message } from '../protocol/messages.js';
import type { Settings } from './calls.js';
import { headersOf } from './http.js';
import { causeOf, isTransient, jsonOrNothing, refusalFromHttp, unreachable } from './refusal.js';
import { backoffMs, type Cancel } from './timing.js';
import type { Socket, SocketEnd } from './transport.js';

export type ConnectionStatus = 'connecting' | 'live' | 'reconnecting' | 'closed';

export interface ReconnectingSocketListeners {
  onStatus(status: ConnectionStatus): void;
  onMessage(message: Message): void;
}

const OPENING_MS = 10_000;

// Silence is counted in ticks, not by the clock, so a process that was suspended reads what has
// arrived before it judges. Six half-heartbeats mean that two heartbeats have been missed.
const TICKS_PER_HEARTBEAT = 2;
const SILENT_TICKS = 6;

/** Keeps one socket open: it opens another whenever the last one ends or falls silent. */
export class ReconnectingSocket {
  readonly #settings: Settings;
  readonly #listeners: ReconnectingSocketListeners;
  #status: ConnectionStatus = 'connecting';
  #error: BoardcastError | undefined;
  #socket: Socket | undefined;
  #cancelTimer: Cancel | undefined;
  #failures = 0;
  #heartbeatMs: number = TIMES.heartbeatMs;
  #silentTicks = 0;

  constructor(settings: Settings, listeners: ReconnectingSocketListeners) {
    this.#settings = settings;
    this.#listeners = listeners;
    this.#open();
  }

  get status(): ConnectionStatus {
    return this.#status;
  }

  get error(): BoardcastError | undefined {
    return this.#error;
  }

  /** Sends nothing unless the socket is live. */
  send(text: string): void {
    if (this.#status === 'live') this.#socket?.send(text);
  }

  close(): void {
    if (this.#status === 'closed') return;
    this.#disconnect();
    this.#setStatus('closed', undefined);
  }

  #open(): void {
    const { url } = this.#settings;
    let headers: Record<string, string>;
    try {
      headers = headersOf(this.#settings);
    } catch (fault) {
      // The function that gives the token has none yet.
      return this.#setTimer(0, () => this.#onEnd({ fault }));
    }
    const isCurrent = (): boolean => this.#socket === socket;
    const socket: Socket = openSocket(`${url}/feed/ws?encoding=json`, headers, {
      onOpen: () => isCurrent() && this.#onOpen(),
      onText: (text) => isCurrent() && this.#onText(text),
      onEnd: (end) => isCurrent() && this.#onEnd(end),
    });
    this.#socket = socket;
    this.#setTimer(OPENING_MS, () => this.#onEnd({ fault: 'no answer' }));
  }

  #onOpen(): void {
    this.#silentTicks = 0;
    this.#scheduleTick();
    this.#setStatus('live', undefined);
  }

  #onText(text: string): void {
    const message = jsonOrNothing(text) as Message | undefined;
    if (typeof message?.event !== 'string') return this.#onEnd({ fault: 'an unreadable message' });
    this.#silentTicks = 0;
    // A server that accepts a socket only to refuse it must not reset the backoff.
    if (message.event !== 'stream.error' && message.event !== 'stream.closing') this.#failures = 0;
    if (message.event === 'stream.ready' && message.data.heartbeatMs !== this.#heartbeatMs) {
      this.#heartbeatMs = message.data.heartbeatMs;
      this.#scheduleTick();
    }
    this.#listeners.onMessage(message);
  }

  #scheduleTick(): void {
    this.#setTimer(this.#heartbeatMs / TICKS_PER_HEARTBEAT, () => {
      this.#silentTicks += 1;
      if (this.#silentTicks < SILENT_TICKS) this.#scheduleTick();
      else this.#onEnd({ fault: 'its heartbeats stopped' });
    });
  }

  #onEnd(end: SocketEnd): void {
    const { url, timing } = this.#settings;
    const error =
      'fault' in end
        ? unreachable(url, causeOf(end.fault))
        : refusalFromHttp(url, end.status, end.body);
    this.#disconnect();
    if (!isTransient(error)) return this.#setStatus('closed', error);
    this.#setTimer(backoffMs(timing, this.#failures++), () => this.#open());
    this.#setStatus('reconnecting', error);
  }

  #disconnect(): void {
    this.#cancelTimer?.();
    this.#socket?.close();
    this.#socket = undefined;
  }

  #setTimer(delayMs: number, task: () => void): void {
    this.#cancelTimer?.();
    this.#cancelTimer = this.#settings.timing.after(delayMs, task);
  }

  #setStatus(status: ConnectionStatus, error: BoardcastError | undefined): void {
    this.#error = error;
    if (status === this.#status) return;
    this.#status = status;
    this.#listeners.onStatus(status);
  }
}
