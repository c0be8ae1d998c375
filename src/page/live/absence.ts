// When the person last had a project before their eyes. An open tab doesn't prove that; input does.
import { useEffect, useMemo, useState } from 'preact/hooks';
import { remembered } from './preferences.js';
import { exactNow, serverNow } from './session.js';

const AWAY_AFTER_MS = 5 * 60_000;
const INPUTS = ['pointermove', 'pointerdown', 'keydown', 'wheel'];

export interface Absence {
  /** Nothing while they are here. On a first visit it is 0. */
  sinceMs: number | undefined;
  /** They have seen what there is. */
  end: () => void;
}

export function useAbsence(project: string): Absence {
  const seen = useMemo(() => remembered(`boardcast.seen ${project}`), [project]);
  const seenMs = (): number => Number(seen.value) || 0;
  const [sinceMs, setSinceMs] = useState<number | undefined>(seenMs);
  useEffect(
    () =>
      serverNow.listen(() => {
        if (serverNow.value - seenMs() > AWAY_AFTER_MS) setSinceMs(seenMs());
      }),
    [seen],
  );
  return {
    sinceMs,
    end() {
      const [nowMs, isBack] = [exactNow(), sinceMs !== undefined];
      if (isBack || nowMs - seenMs() > 1_000) seen.set(String(nowMs));
      setSinceMs(undefined);
    },
  };
}

/** Calls back at every sign of the person, while there is a callback. */
export function useInput(callback: (() => void) | false): void {
  useEffect(() => {
    if (!callback) return undefined;
    const listening = new AbortController();
    for (const name of INPUTS)
      addEventListener(name, callback, { signal: listening.signal, passive: true });
    return () => listening.abort();
  });
}
