import { defaultIdentity } from '../identity.js';

export const STRICT_OPTION = [
  '--strict',
  'Stop the work when the board cannot be asked (BOARDCAST_STRICT)',
] as const;

/** Settings that can't be read may have asked for strictness, so they count as if they had. */
export function isStrict({ strict }: { strict?: true }, folder?: string): boolean {
  try {
    return strict ?? defaultIdentity(folder).isStrict;
  } catch {
    return true;
  }
}
