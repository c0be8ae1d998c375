import { createHash } from 'node:crypto';
import { parse, sortedJson, stringify } from '../common/json-text.js';
import { BoardcastError, invalid } from '../protocol/errors.js';
import type { Checked, OperationName, Output } from '../protocol/operations/index.js';

/** Where a call came from. */
export interface Caller {
  /** The socket that it came by, if it came by one. */
  connection?: number;
  /** Aborts when the caller has gone. The actor that is called adds it to a call that may wait. */
  signal?: AbortSignal;
  /** The agent names that its token is held to. */
  heldTo?: string[];
  /** Its token has the role `read`. */
  isReadOnly?: boolean;
}

/** One for each of these operations, so that a missing one doesn't compile. A string is JSON text. */
export type Handlers<Names extends OperationName> = {
  [Name in Names]: (
    input: Checked<Name>,
    caller: Caller,
  ) => Output<Name> | string | Promise<Output<Name> | string>;
};

export function handle(
  handlers: Partial<Handlers<OperationName>>,
  name: OperationName,
  input: unknown,
  caller: Caller,
): unknown {
  // The gateway checked the input against this very name, which the types can't carry this far.
  const handler = handlers[name] as ((input: unknown, caller: Caller) => unknown) | undefined;
  if (!handler) throw new BoardcastError('not_found', `this actor does not answer ${name}`);
  return handler(input, caller);
}

/** How the journal is called: its inputs and answers may hold users' JSON, so they cross as text. */
export function inText(
  json: unknown,
  perform: (input: unknown) => unknown,
): string | Promise<string> {
  const answer = perform(parse(json as string));
  return answer instanceof Promise ? answer.then(textOf) : textOf(answer);
}

function textOf(answer: unknown): string {
  return typeof answer === 'string' ? answer : stringify(answer);
}

/** Tells a true repeat from a reused `requestId`. The order of keys doesn't count. */
export function digestOf(name: OperationName, input: unknown): string {
  const text = sortedJson([name, input]);
  return createHash('sha256').update(text).digest('base64url').slice(0, 22);
}

export function firstAnswer(receipt: { digest: string; answer: unknown }, digest: string): unknown {
  if (receipt.digest !== digest) throw invalid('requestId', 'was already used with other input');
  return receipt.answer;
}
