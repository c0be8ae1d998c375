export interface Series {
  name: string;
  points: { load: number; latencyMs: number }[];
}

/** A logarithmic axis. */
interface Axis {
  ticks: number[];
  place: (value: number) => number;
}

const SIZE = { width: 760, height: 440 };
const PLOT = { left: 76, right: 730, top: 76, bottom: 380 };
const LEGEND_STEP = 120;

// It brings its own background, so it can be read even where the page's theme is not the system's.
const STYLE = `
  svg { font: 14px system-ui, sans-serif }
  rect { fill: #fff } text { fill: #24292f } line { stroke: #d8dee4 }
  polyline { fill: none; stroke: currentColor; stroke-width: 2.5 } circle { fill: currentColor }
  .title { font-size: 17px; font-weight: 600 }
  .s0 { color: #0969da } .s1 { color: #bc4c00; stroke-dasharray: 7 4 } .s2 { color: #57606a; stroke-dasharray: 2 3 }
  @media (prefers-color-scheme: dark) {
    rect { fill: #0d1117 } text { fill: #e6edf3 } line { stroke: #30363d }
    .s0 { color: #58a6ff } .s1 { color: #ffa657 } .s2 { color: #b1bac4 }
  }`;

const compact = new Intl.NumberFormat('en-US', { notation: 'compact' });

/** An SVG of up to three series. */
export function drawChart(title: string, series: readonly Series[]): string {
  const points = series.flatMap((each) => each.points);
  const x = axisFor(
    points.map(({ load }) => load),
    PLOT.left,
    PLOT.right,
  );
  const y = axisFor(
    points.map(({ latencyMs }) => latencyMs),
    PLOT.bottom,
    PLOT.top,
  );
  const { width, height } = SIZE;
  const { left, right, top, bottom } = PLOT;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" role="img">`,
    `<title>${title}</title>`,
    `<style>${STYLE}\n</style>`,
    `<rect width="${width}" height="${height}" rx="6"/>`,
    `<text class="title" x="${left}" y="30">${title}</text>`,
    ...x.ticks.flatMap((tick) => [
      `<line x1="${x.place(tick)}" x2="${x.place(tick)}" y1="${top}" y2="${bottom}"/>`,
      `<text x="${x.place(tick)}" y="${bottom + 20}" text-anchor="middle">${compact.format(tick)}</text>`,
    ]),
    ...y.ticks.flatMap((tick) => [
      `<line x1="${left}" x2="${right}" y1="${y.place(tick)}" y2="${y.place(tick)}"/>`,
      `<text x="${left - 8}" y="${y.place(tick) + 5}" text-anchor="end">${tick < 1000 ? `${tick} ms` : `${tick / 1000} s`}</text>`,
    ]),
    `<text x="${(left + right) / 2}" y="${bottom + 46}" text-anchor="middle">Deliveries a second that clients received</text>`,
    `<text x="${right}" y="${top - 16}" text-anchor="end">p99, change to socket; lower is better</text>`,
    ...series.flatMap((each, index) => drawSeries(each, index, x, y)),
    '</svg>\n',
  ].join('\n');
}

function drawSeries({ name, points }: Series, index: number, x: Axis, y: Axis): string[] {
  const places = points.map(({ load, latencyMs }) => [x.place(load), y.place(latencyMs)]);
  const [keyX, keyY] = [PLOT.left + index * LEGEND_STEP, PLOT.top - 21];
  return [
    `<g class="s${index}">`,
    `<polyline points="${keyX},${keyY} ${keyX + 28},${keyY}"/>`,
    `<text x="${keyX + 34}" y="${keyY + 5}">${name}</text>`,
    `<polyline points="${places.join(' ')}"/>`,
    ...places.map(([cx, cy]) => `<circle cx="${cx}" cy="${cy}" r="3.5"/>`),
    '</g>',
  ];
}

/** Runs between whole powers of ten. */
function axisFor(values: readonly number[], from: number, to: number): Axis {
  const lowest = Math.floor(Math.log10(Math.min(...values)));
  const decades = Math.max(1, Math.ceil(Math.log10(Math.max(...values))) - lowest);
  return {
    ticks: Array.from({ length: decades + 1 }, (_, step) => Number(`1e${lowest + step}`)),
    place: (value) => Math.round(from + ((Math.log10(value) - lowest) / decades) * (to - from)),
  };
}
