import { quoted } from '../../mcp/waiting-for.js';
import type { Claim } from '../../protocol/rows.js';
import { clockTime, fromNow } from '../wording.js';

/** Whose, why and until when. */
export function heldBy({ id, agent, intent, expiresAtMs }: Claim): string {
  const why = intent ? ` for ${quoted(intent)}` : '';
  const until = `${clockTime(expiresAtMs)} (${fromNow(expiresAtMs)})`;
  return `held by ${agent}${why} until ${until}, claim ${id}`;
}
