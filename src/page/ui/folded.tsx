import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Icon } from './icon.js';

/** Shows the start of what is tall. If that is not all, it fades out above a button for the rest. */
export function Folded({ children }: { children: ComponentChildren }): VNode {
  const [isTall, setIsTall] = useState(false);
  const [isOpen, setIsOpen] = useState(false);
  const content = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const [inner, outer] = [content.current, content.current?.parentElement];
    if (!inner || !outer || isOpen) return undefined;
    const observer = new ResizeObserver(() => setIsTall(inner.offsetHeight > outer.offsetHeight));
    observer.observe(inner);
    return () => observer.disconnect();
  }, [isOpen]);
  return (
    <div class={isOpen ? 'folded open' : isTall ? 'folded cut' : 'folded'}>
      <div>
        <div ref={content}>{children}</div>
      </div>
      {isTall && (
        <button
          type="button"
          class="button"
          aria-expanded={isOpen}
          onClick={() => setIsOpen(!isOpen)}
        >
          <Icon name="chevron" />
          {isOpen ? 'Show less' : 'Show all: there is more'}
        </button>
      )}
    </div>
  );
}
