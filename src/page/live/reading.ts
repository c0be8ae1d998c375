import { useEffect, useRef, useState } from 'preact/hooks';
import type { CallInput, OperationName, Output } from '../../client/index.js';
import { useCell } from './cell.js';
import { useProjectClient } from './project-client.js';

export interface Reading<Row> {
  /** The last that were read. Nothing until the first answer. */
  rows?: Row[];
  error?: unknown;
}

/** Reads every page of a list that no stream carries: again when `version` changes, or after an outage. */
export function useList<Name extends Extract<OperationName, `${string}/list`>, Row>(
  name: Name,
  input: CallInput<Name>,
  rowsOf: (page: Output<Name>) => Row[],
  version?: unknown,
): Reading<Row> {
  const client = useProjectClient();
  const { isCurrent } = useCell(client.feed.state);
  const [reading, setReading] = useState<Reading<Row>>({});
  // An answer is shown though a later read has begun, or a busy ticket might never show any.
  const turns = useRef({ begun: 0, shown: 0 }).current;
  useEffect(() => {
    if (!isCurrent) return;
    const turn = ++turns.begun;
    const show = (outcome: Reading<Row>): void => {
      if (turn < turns.shown) return;
      turns.shown = turn;
      setReading(({ rows }) => ({ rows, ...outcome }));
    };
    const readFrom = async (after?: string): Promise<Row[]> => {
      const page = await client.read(name, { ...input, after });
      const { next } = page as { next?: string };
      return rowsOf(page).concat(next === undefined ? [] : await readFrom(next));
    };
    readFrom().then(
      (rows) => show({ rows }),
      (error: unknown) => show({ error }),
    );
  }, [client, isCurrent, JSON.stringify(input), version]);
  return reading;
}
