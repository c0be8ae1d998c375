import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { SAMPLE_MS } from '../../protocol/runtime.js';
import { axisTop, runsOf } from '../model/scale.js';
import { figure } from '../model/text.js';

export const WINDOW_MS = 60_000;

const LONGEST_GAP_MS = 5 * SAMPLE_MS;

export interface Point {
  tsMs: number;
  value: number;
}

interface PlotProps {
  title: string;
  unit?: string;
  tone: 'accent' | 'good' | 'violet' | 'warn';
  note: string | undefined;
  points: Point[];
}

/** One figure over the last minute. Pointing at it reads out the sample there. */
export function Plot({ title, unit = '', tone, note, points }: PlotProps): VNode {
  const [pointerShare, setPointerShare] = useState<number>();
  const last = points.at(-1);
  const peak = peakOf(points);
  const top = axisTop(peak, 2);
  const pointedMs = (last?.tsMs ?? 0) - (1 - (pointerShare ?? 1)) * WINDOW_MS;
  const shown = points.find(({ tsMs }) => tsMs >= pointedMs - SAMPLE_MS / 2);
  const agoMs = last && shown ? last.tsMs - shown.tsMs : 0;

  return (
    <section class={`panel plot ${tone}`} aria-label={title}>
      <header>
        <div>
          <h2>{title}</h2>
          <p class="hint">{note ?? 'Waiting for the first sample'}</p>
        </div>
        <div class="reading">
          <p>
            <strong>{shown ? figure(shown.value) : '–'}</strong> {unit}
          </p>
          <p class="hint">
            {agoMs > 0 ? `${Math.round(agoMs / 1_000)}s ago` : `peak ${figure(peak)}`}
          </p>
        </div>
      </header>
      <div class="chart" aria-hidden="true">
        <div class="y-axis">
          {[top, top / 2, 0].map((value) => (
            <span>{figure(value)}</span>
          ))}
        </div>
        <div
          class="canvas"
          onPointerMove={({ offsetX, currentTarget }) =>
            setPointerShare(offsetX / currentTarget.clientWidth)
          }
          onPointerLeave={() => setPointerShare(undefined)}
        >
          <Sparkline points={points} top={top} />
          {shown && (
            <span
              class="marker"
              style={{
                right: `${(100 * agoMs) / WINDOW_MS}%`,
                bottom: `${(100 * shown.value) / top}%`,
              }}
            />
          )}
        </div>
        <div class="x-axis">
          {[1, 0.75, 0.5, 0.25].map((share) => (
            <span>−{(share * WINDOW_MS) / 1_000}s</span>
          ))}
          <span>now</span>
        </div>
      </div>
    </section>
  );
}

/** The line alone, with the newest point at the right edge. It rescales rather than pass `top`. */
export function Sparkline({ points, top }: { points: Point[]; top: number }): VNode {
  const endMs = points.at(-1)?.tsMs ?? 0;
  const ceiling = Math.max(top, peakOf(points));
  const x = (point: Point | undefined): number =>
    100 - (100 * (endMs - (point?.tsMs ?? 0))) / WINDOW_MS;
  return (
    <svg class="sparkline" viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
      {runsOf(points, LONGEST_GAP_MS).map((run) => {
        const line = run
          .map((point) => `${x(point)},${100 - (100 * point.value) / ceiling}`)
          .join(' ');
        return (
          <>
            <polygon points={`${x(run[0])},100 ${line} ${x(run.at(-1))},100`} />
            <polyline points={line} />
          </>
        );
      })}
    </svg>
  );
}

function peakOf(points: Point[]): number {
  return Math.max(0, ...points.map(({ value }) => value));
}
