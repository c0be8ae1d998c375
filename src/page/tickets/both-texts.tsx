import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { COLUMN_NAMES } from '../model/columns.js';
import { mergeTexts } from '../model/merge.js';
import { type Draft, type Field, FIELD_NAMES } from '../model/ticket-draft.js';

interface BothTextsProps {
  field: Field;
  live: Draft;
  draft: Draft;
  /** The description that both began from. */
  base: string;
  keep: (value: Draft[Field]) => void;
}

/** A field that the person and somebody else have both changed, and the ways to settle that. */
export function BothTexts({ field, live, draft, base, keep }: BothTextsProps): VNode {
  const name = FIELD_NAMES[field];
  const wordsOf = (side: Draft): string =>
    field === 'status' ? COLUMN_NAMES[side.status] : String(side[field]);
  const sides = [
    ['theirs', live, draft],
    ['yours', draft, live],
  ] as const;
  return (
    <div class="clash" role="group" aria-label={`Both versions of the ${name.toLowerCase()}`}>
      {sides.map(([whose, side, other]) => (
        <div key={whose}>
          <p class="hint">
            {name}: {whose}
          </p>
          <Differences text={wordsOf(side)} other={wordsOf(other)} />
          <button type="button" class="button" onClick={() => keep(side[field])}>
            Keep {whose}
          </button>
        </div>
      ))}
      {field === 'body' && (
        <button
          type="button"
          class="button"
          onClick={() => keep(mergeTexts(base, live.body, draft.body).text)}
        >
          Keep both, to edit
        </button>
      )}
    </div>
  );
}

/** Marks the lines that the other text lacks, and starts at the first: findings come at the end. */
function Differences({ text, other }: { text: string; other: string }): VNode {
  const box = useRef<HTMLParagraphElement>(null);
  const shared = new Set(other.split('\n'));
  useLayoutEffect(() => {
    const first = box.current?.querySelector('mark');
    if (first) box.current?.scrollTo(0, first.offsetTop - 30);
  }, [text]);
  return (
    <p ref={box} class="quoted">
      {text === '' && '(empty)'}
      {text
        .split('\n')
        .map((line) => [shared.has(line) || !line ? line : <mark>{line}</mark>, '\n'])}
    </p>
  );
}
