import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';

/** A component, without hooks of its own, that is drawn again only when one of its props changes. */
export function still<Props extends object>(
  draw: (props: Props) => VNode,
): (props: Props) => VNode {
  return (props) => useMemo(() => draw(props), Object.values(props));
}
