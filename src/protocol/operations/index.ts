import type { z } from 'zod';
import { BOARD_OPERATIONS } from './board.js';
import { CLAIM_OPERATIONS } from '../../domain/claims/schema.js';
import type { Owner } from './define.js';
import { EVENT_OPERATIONS, FEED_OPERATIONS } from './feed.js';
import { GRAPH_OPERATIONS } from '../../domain/graphs/schema.js';
import { HANDOVER_OPERATIONS } from '../../domain/handovers/schema.js';
import { MESSAGE_OPERATIONS } from '../../domain/messages/schema.js';
import { PEER_OPERATIONS } from './peers.js';
import { REVIEW_OPERATIONS } from '../../domain/reviews/schema.js';
import { TICKET_OPERATIONS } from '../../domain/tickets/schema.js';
import { TOKEN_OPERATIONS } from '../../domain/tokens/schema.js';

/** The one table. Routes, OpenAPI, socket calls, commands, tools and the client derive from it. */
export const OPERATIONS = {
  ...BOARD_OPERATIONS,
  ...PEER_OPERATIONS,
  ...CLAIM_OPERATIONS,
  ...REVIEW_OPERATIONS,
  ...HANDOVER_OPERATIONS,
  ...TICKET_OPERATIONS,
  ...MESSAGE_OPERATIONS,
  ...EVENT_OPERATIONS,
  ...FEED_OPERATIONS,
  ...GRAPH_OPERATIONS,
  ...TOKEN_OPERATIONS,
};

type Operations = typeof OPERATIONS;

export type OperationName = keyof Operations;

export type OwnedBy<Actor extends Owner> = {
  [Name in OperationName]: Operations[Name]['owner'] extends Actor ? Name : never;
}[OperationName];

export type KindOf<Name extends OperationName> = Operations[Name]['kind'];

/** What a caller sends. */
export type Input<Name extends OperationName> = z.input<Operations[Name]['input']>;

/** What an actor receives: checked, with the defaults filled in. */
export type Checked<Name extends OperationName> = z.output<Operations[Name]['input']>;

export type Output<Name extends OperationName> = z.output<Operations[Name]['output']>;

export const OPERATION_NAMES = Object.keys(OPERATIONS) as OperationName[];

export function isOperationName(name: string): name is OperationName {
  return Object.hasOwn(OPERATIONS, name);
}
