import { openSocket } from '#transport';
import type { BoardcastError } from '../protocol/errors.js';
import { TIMES } from '../protocol/limits.js';
import type { Message } from '../protocol/messages.js';
import type { Settings } from './calls.js';
import { headersOf } from './http.js';
import { causeOf, isPassing, jsonOrNothing, refusalFromHttp, unreachable } from './refusal.js';
import { backoffMs, type Cancel } from './timing.js';
import type { Socket, SocketEnd } from './transport.js';

export type ConnectionStatus = 'connecting' | 'live' | 'reconnecting' | 'closed';

export interface LinkListeners {
  onStatus(status: ConnectionStatus): void;
  onMessage(message: Message): void;
}

const OPENING_MS = 10_000;

// Silence is counted in ticks, not by the clock, so a process that was suspended reads what has
// arrived before it judges. Six half-heartbeats mean that two heartbeats have been missed.
const TICKS_PER_HEARTBEAT = 2;
const SILENT_TICKS = 6;

/** Keeps one socket open: it opens another whenever the last one ends or falls silent. */
export class Link {
  readonly #settings: Settings;
  readonly #listeners: LinkListeners;
  #status: ConnectionStatus = 'connecting';
  #error: BoardcastError | undefined;
  #socket: Socket | undefined;
  #cancelTimer: Cancel | undefined;
  #failures = 0;
  #heartbeatMs: number = TIMES.heartbeatMs;
  #silentTicks = 0;

  constructor(settings: Settings, listeners: LinkListeners) {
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

  /** Sends nothing unless the link is live. */
  send(text: string): void {
    if (this.#status === 'live') this.#socket?.send(text);
  }

  close(): void {
    if (this.#status === 'closed') return;
    this.#letGo();
    this.#become('closed', undefined);
  }

  #open(): void {
    const { url } = this.#settings;
    const isCurrent = (): boolean => this.#socket === socket;
    const socket: Socket = openSocket(`${url}/feed/ws?encoding=json`, headersOf(this.#settings), {
      onOpen: () => isCurrent() && this.#opened(),
      onText: (text) => isCurrent() && this.#hear(text),
      onEnd: (end) => isCurrent() && this.#lose(end),
    });
    this.#socket = socket;
    this.#setTimer(OPENING_MS, () => this.#lose({ fault: 'no answer' }));
  }

  #opened(): void {
    this.#silentTicks = 0;
    this.#awaitTick();
    this.#become('live', undefined);
  }

  #hear(text: string): void {
    const message = jsonOrNothing(text) as Message | undefined;
    if (typeof message?.event !== 'string') return this.#lose({ fault: 'an unreadable message' });
    this.#silentTicks = 0;
    // A server that accepts a socket only to turn it away must not be asked at the fastest pace.
    if (message.event !== 'stream.error' && message.event !== 'stream.closing') this.#failures = 0;
    if (message.event === 'stream.ready' && message.data.heartbeatMs !== this.#heartbeatMs) {
      this.#heartbeatMs = message.data.heartbeatMs;
      this.#awaitTick();
    }
    this.#listeners.onMessage(message);
  }

  #awaitTick(): void {
    this.#setTimer(this.#heartbeatMs / TICKS_PER_HEARTBEAT, () => {
      this.#silentTicks += 1;
      if (this.#silentTicks < SILENT_TICKS) this.#awaitTick();
      else this.#lose({ fault: 'its heartbeats stopped' });
    });
  }

  #lose(end: SocketEnd): void {
    const { url, timing } = this.#settings;
    const error =
      'fault' in end
        ? unreachable(url, causeOf(end.fault))
        : refusalFromHttp(url, end.status, end.body);
    this.#letGo();
    if (!isPassing(error)) return this.#become('closed', error);
    this.#setTimer(backoffMs(timing, this.#failures++), () => this.#open());
    this.#become('reconnecting', error);
  }

  #letGo(): void {
    this.#cancelTimer?.();
    this.#socket?.close();
    this.#socket = undefined;
  }

  #setTimer(delayMs: number, task: () => void): void {
    this.#cancelTimer?.();
    this.#cancelTimer = this.#settings.timing.after(delayMs, task);
  }

  #become(status: ConnectionStatus, error: BoardcastError | undefined): void {
    this.#error = error;
    if (status === this.#status) return;
    this.#status = status;
    this.#listeners.onStatus(status);
  }
}
