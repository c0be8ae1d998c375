import { useEffect, useState } from 'preact/hooks';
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
  useEffect(() => {
    if (!isCurrent) return undefined;
    let isWanted = true;
    const readFrom = async (after?: string): Promise<Row[]> => {
      const page = await client.read(name, { ...input, after });
      const { next } = page as { next?: string };
      return next !== undefined && isWanted
        ? rowsOf(page).concat(await readFrom(next))
        : rowsOf(page);
    };
    readFrom().then(
      (rows) => isWanted && setReading({ rows }),
      (error: unknown) => isWanted && setReading(({ rows }) => ({ rows, error })),
    );
    return () => void (isWanted = false);
  }, [client, isCurrent, JSON.stringify(input), version]);
  return reading;
}
