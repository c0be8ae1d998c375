// What lies over the board: dialogs, and lists that have dropped down. Escape and Back reach only
// the topmost, and the page is not left without a question while any holds unsaved text.
import { useLayoutEffect, useState } from 'preact/hooks';
import { Cell } from '../live/cell.js';
import { holdBack } from '../live/route.js';

interface Layer {
  dismiss: () => void;
  isUnsaved?: boolean;
  /** The URL opened it, so Back closes it unaided. */
  isRouted?: boolean;
}

const layers: Layer[] = [];

export const hasUnsavedText = new Cell(false);

addEventListener('keydown', (event) => {
  if (event.key !== 'Escape' || event.isComposing || layers.length === 0) return;
  // Left to itself, a browser closes a dialog at the second Escape, whatever the dialog says.
  event.preventDefault();
  dismissTop();
});

addEventListener('beforeunload', (event) => {
  if (hasUnsavedText.value) event.preventDefault();
});

/** Makes a component a layer for as long as it is drawn. */
export function useLayer(current: Layer): void {
  const [layer] = useState(current);
  Object.assign(layer, current);
  useLayoutEffect(() => {
    layers.push(layer);
    return () => {
      layers.splice(layers.indexOf(layer), 1);
      update();
    };
  }, []);
  useLayoutEffect(update, [current.isUnsaved]);
}

export function dismissTop(): void {
  layers.at(-1)?.dismiss();
}

function update(): void {
  hasUnsavedText.set(layers.some(({ isUnsaved }) => isUnsaved));
  holdBack(
    layers.some(({ isUnsaved, isRouted }) => isUnsaved || !isRouted) ? dismissTop : undefined,
  );
}
