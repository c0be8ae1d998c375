export const SAMPLE_MS = 1_000;

export interface ActorLoad {
  /** Calls that have been sent to it and not yet received. */
  mailboxDepth: number;
  /** How late its timers run. */
  loopDelayMs: number;
}

export interface ConnectionCounts {
  connections: number;
  subscriptions: number;
  /** Subscriptions that are catching up, whether they fell behind or have just begun. */
  lagging: number;
}

/** The server's own state, on `follow=runtime`. Rates and means are since the sample before. */
export interface RuntimeSample extends ConnectionCounts {
  tsMs: number;
  generationsPerSecond: number;
  /** Passes of the builder that had something to send. */
  passesPerSecond: number;
  /** The mean time from a pass reaching the gateway until its last socket is written. */
  fanOutMs: number;
  actors: Record<'gateway' | 'board' | 'journal' | 'monitor' | 'builder', ActorLoad>;
}
