import type { BoardcastClient, Call, LiveConnection } from '../../src/client/index.js';

/** One project of a server that serves nothing else. Writes that name no agent are by `bench`. */
export interface Board {
  /** Over one socket, so that many calls can be under way at once. */
  call: Call;
  client: BoardcastClient;
  /** Another socket, for followers. It is closed with the server. */
  connect(): LiveConnection;
}

export interface Sizes {
  usual: number;
  /** What it is compared with; by default ten times `usual`. */
  large?: number;
  /** The most that the product accepts. */
  limit: number;
}

/**
 * A request, and the state that stands beside it. Each file here that is named `*.cases.ts` exports
 * a `Cases` as its default, and is found by its name.
 */
export interface Case {
  /** Leave it out if only the request grows. `atMost` is the target, by default 1.5x, or null. */
  state?: Sizes & { atMost?: number | null; build(board: Board, size: number): Promise<unknown> };
  /** Leave it out if the request has no size. It is then sent with 1. */
  request?: Sizes;
  /** Runs before each `send`, and is not measured. */
  prepare?(board: Board, size: number, round: number): Promise<unknown>;
  /**
   * What is measured. It is sent many times, each with a new `round`, so it or `prepare` must put
   * the state back about as it was. A refusal that is the point of the case is caught in here.
   */
  send(board: Board, size: number, round: number): Promise<unknown>;
}

export type Cases = Record<string, Case>;

export function times<Item>(count: number, make: (index: number) => Item): Item[] {
  return Array.from({ length: count }, (_, index) => make(index));
}
