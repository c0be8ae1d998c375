import { compareText } from './text.js';

/** The journal's ids begin with the offset of their first event. */
export function oldestFirst(left: string, right: string): number {
  return left.length - right.length || compareText(left, right);
}

export function oldestRowFirst(left: { id: string }, right: { id: string }): number {
  return oldestFirst(left.id, right.id);
}
