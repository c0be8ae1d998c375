import { BoardcastError } from '../protocol/errors.js';
import type { Fields } from '../protocol/json.js';
import type { Input, OperationName, Output } from '../protocol/operations/index.js';
import { needsRequestId, takesAgent } from '../protocol/routes.js';
import { backoffMs, pause, type Timing } from './timing.js';

/** An operation's input, in which `agent` may be left to the client. */
export type CallInput<Name extends OperationName> = Omit<Input<Name>, 'agent'> &
  Partial<Pick<Input<Name>, Extract<keyof Input<Name>, 'agent'>>>;

export interface CallOptions {
  signal?: AbortSignal;
  /** How often to try again after `unavailable`. A write keeps its `requestId`, so it runs once. */
  retries?: number;
  /** How long one attempt may go unanswered, on top of its `waitSeconds`. */
  timeoutMs?: number;
}

export type Call = <Name extends OperationName>(
  name: Name,
  input: CallInput<Name>,
  options?: CallOptions,
) => Promise<Output<Name>>;

export interface Settings {
  url: string;
  project: string;
  agent: string | undefined;
  token: string | undefined;
  retries: number;
  timeoutMs: number;
  timing: Timing;
}

/** One attempt on one transport. When the signal aborts, it rejects with the signal's reason. */
export type Send = (name: OperationName, input: Fields, signal: AbortSignal) => Promise<unknown>;

export function isUnavailable(error: unknown): boolean {
  return error instanceof BoardcastError && error.code === 'unavailable';
}

/** Adds to a transport what all calls share: defaults, a deadline and retries. */
export function callsOver(send: Send, settings: Settings): Call {
  return async <Name extends OperationName>(
    name: Name,
    input: CallInput<Name>,
    options: CallOptions = {},
  ) => {
    const fields = withDefaults(name, input, settings);
    for (let failures = 0; ; failures += 1) {
      options.signal?.throwIfAborted();
      try {
        return (await attempt(send, name, fields, options, settings)) as Output<Name>;
      } catch (error) {
        // No waiting gets past a certificate or a sandbox.
        const mayPass = isUnavailable(error) && !(error as BoardcastError).details?.obstacle;
        if (!mayPass || failures >= (options.retries ?? settings.retries)) throw error;
      }
      await pause(settings.timing, backoffMs(settings.timing, failures), options.signal);
    }
  };
}

function withDefaults(name: OperationName, input: Fields, settings: Settings): Fields {
  const fields = { ...input };
  // A project is deleted only when it is named.
  if (name !== 'projects/remove') fields.project ??= settings.project;
  if (takesAgent(name)) fields.agent ??= settings.agent;
  if (needsRequestId(name)) fields.requestId ??= newRequestId();
  return fields;
}

let requestsMade = 0;

/** It must be unique, not secret, and loading `crypto` would slow the edit hook by a tenth. */
export function newRequestId(): string {
  const random = (): number => Math.floor(Math.random() * Number.MAX_SAFE_INTEGER);
  return [Date.now(), ++requestsMade, random(), random()]
    .map((part) => part.toString(36))
    .join('-');
}

const SUSPENDED_MS = 250;

async function attempt(
  send: Send,
  name: OperationName,
  fields: Fields,
  { signal, timeoutMs }: CallOptions,
  settings: Settings,
): Promise<unknown> {
  const waitMs = typeof fields.waitSeconds === 'number' ? fields.waitSeconds * 1_000 : 0;
  const answerMs = timeoutMs ?? settings.timeoutMs;
  const deadlineMs = answerMs + Math.max(waitMs, 0);
  const controller = new AbortController();
  const timeOut = (): void => {
    const message = `the server at ${settings.url} gave no answer in ${deadlineMs} ms`;
    controller.abort(new BoardcastError('unavailable', message));
  };
  const dueMs = performance.now() + deadlineMs;
  let cancelDeadline = settings.timing.after(deadlineMs, () => {
    // A timer this late means that the process was suspended, and perhaps the server too.
    // Aborting now would lose the call's position in a queue.
    if (performance.now() - dueMs < SUSPENDED_MS) return timeOut();
    cancelDeadline = settings.timing.after(answerMs, timeOut);
  });
  const abort = (): void => controller.abort(signal?.reason);
  signal?.addEventListener('abort', abort);
  try {
    return await send(name, fields, controller.signal);
  } finally {
    cancelDeadline();
    signal?.removeEventListener('abort', abort);
  }
}
