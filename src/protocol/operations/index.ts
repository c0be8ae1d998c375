import type { z } from 'zod';
import * as schemas from '../../domain/schemas.js';
import type { KindOf } from '../routes.js';
import { BOARD_OPERATIONS } from './board.js';
import type { Owner } from './define.js';
import { EVENT_OPERATIONS, FEED_OPERATIONS } from './feed.js';
import { PEER_OPERATIONS } from './peers.js';

type Table = (typeof schemas)[keyof typeof schemas & `${string}_OPERATIONS`];
type AllOf<Union> = (Union extends unknown ? (each: Union) => void : never) extends (
  all: infer All,
) => void
  ? All
  : never;

const tables = Object.entries(schemas).flatMap(([name, table]) =>
  name.endsWith('_OPERATIONS') ? [table] : [],
);

const all = {
  ...BOARD_OPERATIONS,
  ...PEER_OPERATIONS,
  ...(Object.assign({}, ...tables) as AllOf<Table>),
  ...EVENT_OPERATIONS,
  ...FEED_OPERATIONS,
};

/**
 * The one table. Routes, OpenAPI, socket calls, commands, tools and the client derive from it.
 * An error here means that an operation's verb doesn't fit its kind: see `KIND_OF_VERB`.
 */
export const OPERATIONS = all satisfies { [Name in keyof typeof all]: { kind: KindOf<Name> } };

type Operations = typeof OPERATIONS;

export type OperationName = keyof Operations;

export type OwnedBy<Actor extends Owner> = {
  [Name in OperationName]: Operations[Name]['owner'] extends Actor ? Name : never;
}[OperationName];

/** What a caller sends. */
export type Input<Name extends OperationName> = z.input<Operations[Name]['input']>;

/** What an actor receives: checked, with the defaults filled in. */
export type Checked<Name extends OperationName> = z.output<Operations[Name]['input']>;

export type Output<Name extends OperationName> = z.output<Operations[Name]['output']>;

export const OPERATION_NAMES = Object.keys(OPERATIONS) as OperationName[];

export function isOperationName(name: string): name is OperationName {
  return Object.hasOwn(OPERATIONS, name);
}
