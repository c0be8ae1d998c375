// What no stream carries is read from the store, and read again when a stream says it has changed.
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { CallInput, OperationName, Output, Signal } from '../../client/index.js';
import { useCell } from './cell.js';
import { useProjectClient } from './project-client.js';

export interface Reading<Row> {
  /** The last that were read. Nothing until the first answer. */
  rows?: Row[];
  error?: unknown;
}

/**
 * Reads a list, to its end unless the input has a `limit`: again when `version` changes, and after an
 * outage. Without input, it reads nothing.
 */
export function useList<Name extends Extract<OperationName, `${string}/${'list' | 'get'}`>, Row>(
  name: Name,
  input: CallInput<Name> | false,
  rowsOf: (page: Output<Name>) => Row[],
  version?: unknown,
): Reading<Row> {
  const client = useProjectClient();
  const { isCurrent } = useCell(client.feed.state);
  const question = JSON.stringify(input);
  const [reading, setReading] = useState<Reading<Row> & { question?: string }>({});
  // One read at a time, and of those that wait only the last, so a busy board costs no more.
  const turns = useRef({ begun: 0, underWay: Promise.resolve() }).current;
  useEffect(() => {
    if (!isCurrent || !input) return;
    const turn = ++turns.begun;
    const show = (outcome: Reading<Row>): void =>
      setReading((last) => ({
        question,
        rows: last.question === question ? last.rows : undefined,
        ...outcome,
      }));
    const readFrom = async (after?: string): Promise<Row[]> => {
      const page = await client.read(name, { ...input, after });
      const { next } = page as { next?: string };
      return rowsOf(page).concat(
        next === undefined || 'limit' in input ? [] : await readFrom(next),
      );
    };
    turns.underWay = turns.underWay
      .then(async () => (turn === turns.begun ? show({ rows: await readFrom() }) : undefined))
      .catch((error: unknown) => show({ error }));
  }, [client, isCurrent, question, version]);
  return reading.question === question ? reading : {};
}

/** A number that grows with each push of such a signal. */
export function useNews(isNews: (signal: Signal) => boolean): number {
  const { pushed } = useProjectClient().feed;
  const [count, setCount] = useState(0);
  const test = useRef(isNews);
  test.current = isNews;
  useLayoutEffect(
    () => pushed.listen(() => pushed.value.some(test.current) && setCount((last) => last + 1)),
    [pushed],
  );
  return count;
}
