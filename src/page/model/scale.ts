/** The top of a plot's axis: the least round number that holds `peak`, and whose half is round. */
export function axisTop(peak: number, least: number): number {
  const wanted = Math.max(peak, least);
  const decade = 10 ** Math.floor(Math.log10(wanted));
  return decade * ([1, 2, 4, 6, 8].find((step) => step * decade >= wanted) ?? 10);
}

/** Splits points where time was skipped, so that no line is drawn across an outage. */
export function runsOf<Point extends { tsMs: number }>(
  points: readonly Point[],
  longestGapMs: number,
): Point[][] {
  const runs: Point[][] = [];
  let lastMs = -Infinity;
  for (const point of points) {
    if (point.tsMs - lastMs > longestGapMs) runs.push([]);
    runs.at(-1)?.push(point);
    lastMs = point.tsMs;
  }
  return runs;
}
