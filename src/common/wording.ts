export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** The local time of day. */
export function clockTime(tsMs: number): string {
  return new Date(tsMs).toTimeString().slice(0, 8);
}

/** Such as `in 10m` or `3h ago`. */
export function fromNow(tsMs: number): string {
  const seconds = Math.round((tsMs - Date.now()) / 1_000);
  return seconds > 0 ? `in ${span(seconds)}` : `${span(Math.abs(seconds))} ago`;
}

export function span(seconds: number): string {
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 2 * 3_600) return `${Math.round(seconds / 60)}m`;
  if (seconds < 2 * 86_400) return `${Math.round(seconds / 3_600)}h`;
  return `${Math.round(seconds / 86_400)}d`;
}
