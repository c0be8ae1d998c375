// What the rules and the clients both know of a ticket. It loads no schema.
import { atLimit } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/json.js';
import { LIMITS } from '../../protocol/limits.js';

/** In the order of the work. */
export const STATUSES = ['todo', 'doing', 'review', 'done'] as const;

/** Whether a change of this field moves a ticket, which is news, and not only edits it. */
export function isMove(field: string): boolean {
  return field === 'status' || field === 'assignee';
}

/** What people call it. */
export function nameOf({ id, key }: { id: string; key?: string | undefined }): string {
  return key ?? id;
}

export function requireRoom(tickets: { size: number }, added: number): void {
  if (tickets.size + added > LIMITS.ticketsPerProject) {
    throw atLimit('tickets in one project', LIMITS.ticketsPerProject);
  }
}

export function labelsOf({ fields }: { fields?: Fields | undefined }): string[] {
  const labels: unknown[] = Array.isArray(fields?.labels) ? fields.labels : [];
  const first = new Set(labels.slice(0, LIMITS.labelsPerTicket));
  return [...first].filter((label): label is string => typeof label === 'string' && label !== '');
}
