/** A place in a resumable stream. A cursor means something only under the epoch that issued it. */
export interface Position {
  epoch: string;
  cursor: string;
}

export function idOf(epoch: string, cursor: string | number): string {
  return `${epoch}:${cursor}`;
}

/** Never fails: an unreadable id is a position that no epoch can serve. */
export function positionOf(id: string): Position {
  const colon = id.lastIndexOf(':');
  return { epoch: id.slice(0, Math.max(colon, 0)), cursor: id.slice(colon + 1) };
}

export function numberOf(cursor: string): number | undefined {
  return /^(0|[1-9]\d{0,14})$/.test(cursor) ? Number(cursor) : undefined;
}

/** The name of a project's own log, among the logs of the feed. */
export const ROOT = 'root';
