import { LIMITS } from './limits.js';
import type { Signal } from './rows.js';
import { clip, oneLine } from './text.js';

/** A signal that has no cursor yet. */
export type NewSignal = Omit<Signal, 'cursor'>;

export const REMOVAL = { kind: 'project.removed', summary: 'the project was removed' } as const;

export function noteOf(words: string | undefined, summary: string): string | undefined {
  return words && words !== summary ? clip(words, LIMITS.noteCharacters) : undefined;
}

export function summaryOf(words: string): string {
  return clip(oneLine(words), LIMITS.summaryCharacters);
}
