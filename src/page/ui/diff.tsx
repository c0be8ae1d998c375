import { structuredPatch } from 'diff';
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { linesOf, MOST_EDITS } from '../model/merge.js';

const KINDS: Record<string, string | undefined> = { '+': 'added', '-': 'removed', '@': 'hunk' };

/** What became of a text, line by line. */
export function TextDiff({ before, after }: { before: string; after: string }): VNode {
  const lines = useMemo(() => {
    const [old, current] = [before, after].map((text) => text && `${text}\n`) as [string, string];
    const options = { context: 2, maxEditLength: MOST_EDITS };
    const hunks = structuredPatch('', '', old, current, '', '', options)?.hunks;
    if (hunks) return hunks.flatMap((hunk, at) => (at > 0 ? ['@@', ...hunk.lines] : hunk.lines));
    const marked = (mark: string, text: string): string[] => linesOf(text).map((it) => mark + it);
    return marked('-', before).concat(marked('+', after));
  }, [before, after]);
  return (
    <pre class="diff">
      {lines.map((line) => (
        <div class={KINDS[line.charAt(0)]}>{line}</div>
      ))}
    </pre>
  );
}
