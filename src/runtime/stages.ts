/** The stages of a change's way from a call to the sockets, in order. */
export const STAGES = {
  mailbox: 'a call waits for the board or the journal',
  commit: 'a group of journal writes is synced',
  wake: 'the oldest unread write waits for a pass',
  build: 'a pass reads the sources and encodes',
  transfer: 'its frames cross to the gateway',
  writes: 'the gateway writes them to every socket',
} as const;

export type Stage = keyof typeof STAGES;

export const STAGE_NAMES = Object.keys(STAGES) as Stage[];

/** For measuring only. Unlike `performance.now`, it has the same zero on every thread. */
export function stopwatchMs(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}
