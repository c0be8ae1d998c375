import { useLayoutEffect } from 'preact/hooks';
import { placeAfter } from '../model/merge.js';

/** A browser puts the caret at the end of a field whose text is replaced. This keeps it by its word. */
export function useSteadyCaret(): void {
  const active = document.activeElement;
  const field =
    active instanceof HTMLTextAreaElement || active instanceof HTMLInputElement ? active : null;
  // Read while drawing, which is before the field gets its new text.
  const { value = '', selectionStart, selectionEnd, scrollTop = 0 } = field ?? {};
  useLayoutEffect(() => {
    if (!field || field.value === value || typeof selectionStart !== 'number') return;
    const moved = (place: number): number => placeAfter(value, field.value, place);
    field.setSelectionRange(moved(selectionStart), moved(selectionEnd ?? selectionStart));
    field.scrollTop = scrollTop;
  });
}
