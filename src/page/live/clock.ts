import { Cell } from './cell.js';

/** A `Date` header counts whole seconds and spends time on its way, so it can't tell less. */
const NOTICEABLE_SKEW_MS = 3_000;

let skewMs = 0;

/** The server's time, once a second. Leases end by its clock, not by this machine's. */
export const serverNow = new Cell(Date.now());

setInterval(tick, 1_000);

export function setClockBy(response: Response): void {
  const aheadMs = Date.parse(response.headers.get('date') ?? '') - Date.now();
  skewMs = Math.abs(aheadMs) > NOTICEABLE_SKEW_MS ? aheadMs : 0;
  tick();
}

function tick(): void {
  serverNow.set(Date.now() + skewMs);
}
