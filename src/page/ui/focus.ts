// A browser drops the focus when its element is removed or moved, and on a live board that is
// anybody's doing. It goes to what now has the same `data-key`, or else to what stood nearest.

let restoreLast: (() => void) | undefined;

export function keepFocus(): void {
  addEventListener('focusin', () => (restoreLast = markFocus()));
  addEventListener('pointerdown', () => (restoreLast = undefined));
  new MutationObserver(() => {
    if (document.activeElement === document.body) restoreLast?.();
  }).observe(document.body, { childList: true, subtree: true });
}

/** Returns the function that brings the focus back to where it is now. */
export function markFocus(): () => void {
  const element = document.activeElement;
  const row = element?.closest('li');
  const key = element?.getAttribute('data-key');
  const neighbours = [row?.nextElementSibling, row?.previousElementSibling];
  const area = element?.closest('dialog, section');
  return () => {
    const candidates = [
      element,
      key ? elementWithKey(key) : null,
      ...neighbours.map((other) => other?.querySelector('[data-key], button')),
      area?.querySelector('h2'),
    ];
    candidates.some((candidate) => {
      if (candidate instanceof HTMLElement) candidate.focus({ preventScroll: true });
      return candidate && candidate === document.activeElement;
    });
  };
}

/** `focus` alone doesn't scroll to what is partly in view, or has the focus already. */
export function reveal(element: HTMLElement | null | undefined): void {
  element?.focus({ preventScroll: true });
  element?.scrollIntoView({ block: 'nearest' });
}

export function elementWithKey(key: string): HTMLElement | null {
  return document.querySelector(`[data-key="${CSS.escape(key)}"]`);
}
