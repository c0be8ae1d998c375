// Runs in the browser, and draws the report that its file holds.
import flamegraph from 'd3-flame-graph';
import { select } from 'd3-selection';
import uPlot from 'uplot';
import type { Flame } from '../cpu-profile.js';
import type { Chart, ReportPage, Section } from '../html.js';
import './report.css';

const COLORS = ['#2f7ed8', '#e0702b', '#8a63d2'];
const GRID = { stroke: '#8883', width: 1 };
const CHART_HEIGHT = 220;
const AXIS_WIDTH = 72;
const LETTER_WIDTH = 7;
/** A longer cell may wrap. */
const SHORT_CELL = 20;
const PLAIN = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });
const SHORT = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });

function amountOf(value: number, unit: string): string {
  return unit === 'ms' ? `${PLAIN.format(value)} ms` : SHORT.format(value) + unit;
}

/** Text is only ever set as text. */
function add(parent: Element, tag: string, text = '', className = ''): HTMLElement {
  const element = Object.assign(document.createElement(tag), { textContent: text, className });
  return parent.appendChild(element);
}

function drawChart(
  parent: Element,
  { title, caption, xLabel, x, unit, series, isBars }: Chart,
): void {
  const figure = add(parent, 'figure');
  add(figure, 'h3', title);
  add(figure, 'figcaption', caption);
  const holder = add(figure, 'div');
  const isNamed = typeof x[0] === 'string';
  const amount = (value: number | null): string => (value === null ? '–' : amountOf(value, unit));
  const axis = { stroke: getComputedStyle(figure).color, grid: GRID, ticks: GRID };
  const longestName = Math.max(...x.map((name) => String(name).length));
  const names: uPlot.Axis = {
    splits: () => [...x.keys()],
    values: () => x,
    rotate: ({ width }) => (width - AXIS_WIDTH < x.length * longestName * LETTER_WIDTH ? -45 : 0),
  };
  const barsOf = (index: number): uPlot.Series => ({
    fill: COLORS[index],
    points: { show: false },
    paths: uPlot.paths.bars?.(
      series.length > 1 ? { size: [0.35], align: index === 0 ? -1 : 1 } : {},
    ),
  });
  const options: uPlot.Options = {
    width: holder.clientWidth,
    height: CHART_HEIGHT,
    scales: {
      x: { time: false, ...(isNamed && { range: [-0.5, x.length - 0.5] }) },
      y: { range: (_plot, _least, most) => [0, unit === '%' ? 100 : (most || 1) * 1.08] },
    },
    axes: [
      { ...axis, ...(isNamed ? names : { label: xLabel, labelSize: 16, size: 32 }) },
      { ...axis, size: AXIS_WIDTH, values: (_plot, ticks) => ticks.map(amount) },
    ],
    series: [
      {
        label: xLabel,
        value: (_plot, at) => (at === null ? '–' : isNamed ? String(x[at]) : SHORT.format(at)),
      },
      ...series.map(({ name }, index): uPlot.Series => ({
        label: name,
        stroke: COLORS[index],
        width: 2,
        spanGaps: false,
        value: (_plot, value) => amount(value),
        ...(isBars && barsOf(index)),
      })),
    ],
  };
  const positions = isNamed ? [...x.keys()] : (x as number[]);
  const plot = new uPlot(options, [positions, ...series.map(({ values }) => values)], holder);
  const fit = (): void => plot.setSize({ width: holder.clientWidth, height: CHART_HEIGHT });
  new ResizeObserver(fit).observe(holder);
}

function textOf(cell: string | number | undefined): string {
  if (typeof cell !== 'number') return cell ?? '';
  return Math.abs(cell) < 100 ? PLAIN.format(cell) : Math.round(cell).toLocaleString('en-US');
}

function drawSection(parent: Element, { title, rows = [], lines = [] }: Section): void {
  const section = add(parent, 'section');
  add(section, 'h3', title);
  if (rows[0]) {
    const table = add(section, 'table');
    const headings = Object.keys(rows[0]).filter((heading) =>
      rows.some((row) => textOf(row[heading])),
    );
    const head = add(table, 'tr');
    for (const heading of headings) add(head, 'th', heading);
    for (const row of rows) {
      const line = add(table, 'tr');
      for (const text of headings.map((heading) => textOf(row[heading])))
        add(line, 'td', text, text.length <= SHORT_CELL ? 'short' : '');
    }
  }
  for (const line of lines) add(section, 'p', line);
}

/** A library's file begins with its package. The program's own has no folder, or that of a source map. */
function colorOf(name: string): string {
  if (/ ((src|workers)\/\S+|[^\s/:]+):\d+$/.test(name)) return '#f6b26b';
  if (name.includes(' node:')) return '#9fd39b';
  return /:\d+$/.test(name) ? '#9cc4ee' : '#d0d3d8';
}

/** Drawn when it is first opened, since only then has it a width. */
function drawFlame(parent: Element, flame: Flame, isOpen: boolean): void {
  const details = add(parent, 'details') as HTMLDetailsElement;
  add(details, 'summary', `${flame.name}: ${amountOf(flame.value, 'ms')}`);
  const holder = add(details, 'div', '', 'flame');
  const share = (value: number): string => SHORT.format((value * 100) / flame.value);
  const draw = (): void => {
    if (flame.value === 0) return void add(holder, 'p', 'It was idle in every sample.');
    const graph = flamegraph()
      .width(holder.clientWidth)
      .cellHeight(18)
      .minFrameSize(1)
      .transitionDuration(0)
      .inverted(true)
      .sort(true)
      .label(({ data }) => `${data.name}: ${amountOf(data.value, 'ms')}, ${share(data.value)}%`)
      .color(({ data }) => colorOf(data.name));
    select(holder).datum(flame).call(graph);
  };
  details.addEventListener('toggle', draw, { once: true });
  details.open = isOpen;
}

const page = JSON.parse(document.getElementById('report')?.textContent ?? '') as ReportPage;
const main = add(document.body, 'main');
document.title = page.title;
add(main, 'h1', page.title);
add(main, 'p', page.subtitle, 'quiet');
for (const line of page.failures) add(main, 'p', line, 'finding failure');
for (const line of page.verdict) add(main, 'p', line, 'finding');
const [charts, sections] = [add(main, 'div', '', 'grid'), add(main, 'div', '', 'grid')];
for (const chart of page.charts) drawChart(charts, chart);
for (const section of page.sections) drawSection(sections, section);
add(main, 'h2', 'Flame graphs');
add(main, 'p', page.flameNote, 'quiet');
if (page.flames.length > 0) {
  const reading =
    'A frame is as wide as its time, waits for a core included, and its callees hang below it. Click one to zoom.';
  add(
    main,
    'p',
    `${reading} Orange is the program's own code, blue a library, green Node, and grey native code.`,
    'quiet',
  );
}
const busiestFirst = page.flames.toSorted((left, right) => right.value - left.value);
for (const [index, flame] of busiestFirst.entries()) drawFlame(main, flame, index < 2);
