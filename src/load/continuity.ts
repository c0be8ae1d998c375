import type { Digest } from './digest.js';

/** A position in a blackboard's stream. A part that isn't followed is left out. */
export interface StreamPosition {
  cursor?: number;
  version?: number;
}

/** Follows one socket's cursors and versions, and counts every break in them. */
export class Continuity {
  missed = 0;
  repeated = 0;
  /** The server said so, and so neither of these is a break. */
  lags = 0;
  resyncs = 0;
  lastEventId: string | undefined;
  #cursor = -1;
  #version = -1;

  take({ event, id, cursor, signals, base, version }: Digest): void {
    this.lastEventId = id ?? this.lastEventId;
    if (event === 'stream.lagged') this.lags += 1;
    if (event === 'stream.resync') this.resyncs += 1;
    if (version !== undefined) this.#takeVersion(base, version);
    if (cursor === undefined) return;
    if (signals) {
      const { after, missed, repeated } = signals;
      this.missed += missed + Math.max(0, after - this.#cursor);
      this.repeated += repeated + Math.max(0, Math.min(cursor, this.#cursor) - after);
      this.#cursor = Math.max(this.#cursor, cursor);
    } else [this.#cursor, this.#version] = [cursor, -1];
  }

  /** A new connection has been sent nothing yet. */
  disconnect(): void {
    this.#cursor = this.#version = -1;
  }

  hasReached({ cursor = 0, version = -1 }: StreamPosition): boolean {
    return this.#cursor >= cursor && this.#version >= version;
  }

  /** Without a base it is a snapshot, which may skip ahead. */
  #takeVersion(base: number | undefined, version: number): void {
    if (base !== undefined && base > this.#version) this.missed += 1;
    if ((base ?? version) < this.#version) this.repeated += 1;
    this.#version = Math.max(this.#version, version);
  }
}
