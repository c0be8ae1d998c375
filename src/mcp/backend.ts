import type { Fields } from '../protocol/json.js';
import type { OperationName, Output } from '../protocol/operations/index.js';

/** How a tool reaches the board: the dispatcher inside the server, a client in `boardcast mcp`. */
export type CallBoard = <Name extends OperationName>(
  name: Name,
  input: Fields,
  signal?: AbortSignal,
) => Promise<Output<Name>>;

export interface Caller {
  project: string;
  /** Over HTTP nothing need name one. Such a caller can only read. */
  agent: string | undefined;
}
