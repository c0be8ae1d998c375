import { structuredPatch } from 'diff';
import type { VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { type DiffLine, linesOfHunks } from '../model/diff.js';
import { linesOf, MOST_EDITS } from '../model/merge.js';
import { memo } from './long-list.js';

const LINES_PER_BLOCK = 50;

export const DiffLines = memo(({ lines }: { lines: DiffLine[] }) => (
  <pre class="diff">
    {Array.from({ length: Math.ceil(lines.length / LINES_PER_BLOCK) }, (_, at) => (
      <Block lines={lines.slice(at * LINES_PER_BLOCK, (at + 1) * LINES_PER_BLOCK)} />
    ))}
  </pre>
));

/** Until it is scrolled near, it is one plain text: that costs little, and the browser can search it. */
function Block({ lines }: { lines: DiffLine[] }): VNode {
  const [isNear, setIsNear] = useState(false);
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!element.current || isNear) return undefined;
    const observer = new IntersectionObserver(
      (entries) => entries.some(({ isIntersecting }) => isIntersecting) && setIsNear(true),
      { root: element.current.closest('.dialog-body'), rootMargin: '800px' },
    );
    observer.observe(element.current);
    return () => observer.disconnect();
  }, [isNear]);
  return (
    <div ref={element} class="block" style={{ '--lines': String(lines.length) }}>
      {isNear
        ? lines.map(({ kind, text, number }) => (
            <div class={kind} data-number={number}>
              {text}
            </div>
          ))
        : lines.map(({ text }) => text).join('\n')}
    </div>
  );
}

/** What became of a text, line by line. */
export function TextDiff({ before, after }: { before: string; after: string }): VNode {
  const lines = useMemo(() => {
    const [old, current] = [before, after].map((text) => text && `${text}\n`) as [string, string];
    const marked = (mark: string, text: string): string[] => linesOf(text).map((it) => mark + it);
    const options = { context: 2, maxEditLength: MOST_EDITS };
    const hunks = structuredPatch('', '', old, current, '', '', options)?.hunks ?? [
      { oldStart: 1, newStart: 1, lines: marked('-', before).concat(marked('+', after)) },
    ];
    const texts = hunks.flatMap((it) => [`@@ -${it.oldStart} +${it.newStart} @@`].concat(it.lines));
    return linesOfHunks(texts).slice(1);
  }, [before, after]);
  return <DiffLines lines={lines} />;
}
