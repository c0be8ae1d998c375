// A report as one file: its figures as JSON, beside the script that draws them.
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import type { Flame } from './cpu-profile.js';

export interface Chart {
  title: string;
  /** How to read it. */
  caption: string;
  xLabel: string;
  /** Texts stand evenly spaced. */
  x: number[] | string[];
  unit: string;
  series: { name: string; values: (number | undefined)[] }[];
  isBars?: boolean;
}

/** A table, and then sentences. Each row has the same headings, and a column that is empty is left out. */
export interface Section {
  title: string;
  rows?: Record<string, string | number>[];
  lines?: string[];
}

export interface ReportPage {
  title: string;
  subtitle: string;
  /** These two stand first, in red and in blue. */
  failures: string[];
  verdict: string[];
  charts: Chart[];
  sections: Section[];
  flames: Flame[];
  /** Where the flame graphs are from, or why there are none. */
  flameNote: string;
}

const POLICY =
  "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

export async function htmlOf(page: ReportPage): Promise<string> {
  const built = (name: string): Promise<string> =>
    readFile(createRequire(import.meta.url).resolve(`#page/${name}`), 'utf8');
  // Names are users' text, and must not end the element.
  const json = JSON.stringify(page).replaceAll('<', '\\u003c');
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Boardcast report</title>
<link rel="icon" href="data:,">
<style>${await built('report.css')}</style>
<body>
<script id="report" type="application/json">${json}</script>
<script>${await built('report.js')}</script>
</html>
`;
}
