// Calls and tells, at both ends of a channel. comlink matches each call with its answer. A tell has
// nothing to match, so it goes around comlink, in the same batches and so in the same order.
import type { Transferable } from 'node:worker_threads';
import { type Endpoint, expose, transfer as comlinkTransfer, wrap } from 'comlink';
import { ActorError, type Definition, type Ref } from './actor.js';
import {
  type Channel,
  type ChannelListener,
  type Channels,
  type Outgoing,
  type Port,
  transfersIn,
} from './channel.js';

type Invocation = [method: string, ...values: unknown[]];

/**
 * A failure travels as a value, since a copy of an Error loses its own fields, such as a code.
 * comlink's transfer handlers could keep them, but they are global, and would reach the embedding
 * program's own calls.
 */
type Reply = { answer: unknown } | { failure: Error };

export interface LinkOptions extends Pick<ChannelListener, 'onPosted'> {
  /** How many calls may be unanswered at once. */
  mailboxLimit?: number;
  onDown?: () => void;
  /** A tell could not be sent, and it has no caller to refuse. */
  onFault: (error: Error) => void;
}

/** The calling end. It outlives its callee: no call hangs when that one dies. */
export class Link<Defined extends Definition = Definition> {
  readonly ref: Ref<Defined>;
  readonly #callee: Defined;
  readonly #channels: Channels;
  readonly #options: LinkOptions;
  readonly #unanswered = new Set<(error: Error) => void>();
  /** The tells that were sent while the callee was away. */
  #held: Outgoing[] = [];
  #open: { channel: Channel; dispatch: (invocation: Invocation) => Promise<Reply> } | undefined;

  constructor(callee: Defined, channels: Channels, options: LinkOptions) {
    this.#callee = callee;
    this.#channels = channels;
    this.#options = options;
    const senders = Object.entries(callee.methods).map(([method, { kind }]) => [
      method,
      (...values: unknown[]) =>
        kind === 'call' ? this.#call([method, ...values]) : this.#tell([method, ...values]),
    ]);
    this.ref = Object.fromEntries(senders) as Ref<Defined>;
  }

  get isConnected(): boolean {
    return this.#open !== undefined;
  }

  connect(port: Port): void {
    this.#open?.channel.close();
    const { endpoint, deliver } = endpointOf((outgoing) => channel.send(outgoing), 'caller');
    const channel = this.#channels.open(port, 'callee', {
      onMessage: deliver,
      onPosted: this.#options.onPosted,
      onClose: () => this.#closed(),
    });
    this.#open = { channel, dispatch: wrap<(invocation: Invocation) => Promise<Reply>>(endpoint) };
    for (const outgoing of this.#held) channel.send(outgoing);
    this.#held = [];
  }

  #closed(): void {
    this.#open = undefined;
    for (const fail of this.#unanswered) fail(new ActorError('not_running', this.#callee.name));
    this.#unanswered.clear();
    this.#options.onDown?.();
  }

  #tell(invocation: Invocation): void {
    const { onFault } = this.#options;
    const outgoing = {
      message: invocation,
      transfers: transfersIn(invocation),
      onUnsendable: onFault,
    };
    if (this.#open) this.#open.channel.send(outgoing);
    else this.#held.push(outgoing);
  }

  #call(invocation: Invocation): Promise<unknown> {
    const { name, mapError } = this.#callee;
    return new Promise((resolve, reject) => {
      const fail = (error: Error): void => reject(mapError?.(error) ?? error);
      if (!this.#open) return fail(new ActorError('not_running', name));
      if (this.#unanswered.size >= (this.#options.mailboxLimit ?? Infinity)) {
        return fail(new ActorError('mailbox_full', name));
      }
      this.#unanswered.add(fail);
      void this.#open.dispatch(moving(invocation, transfersIn(invocation))).then((reply) => {
        this.#unanswered.delete(fail);
        if ('answer' in reply) resolve(reply.answer);
        else fail(Object.assign(new Error(), reply.failure));
      });
    });
  }
}

export interface ServeOptions extends Pick<ChannelListener, 'onArrived'> {
  /** The handler of a tell failed, and it has no caller to tell. */
  onFault: (error: unknown) => void;
}

/** The answering end. Only what the definition declares can be reached. */
export function serve(
  { name, methods }: Definition,
  actor: object,
  { channels, port }: { channels: Channels; port: Port },
  { onArrived, onFault }: ServeOptions,
): Channel {
  const handle = async ([method, ...values]: Invocation): Promise<unknown> => {
    if (!Object.hasOwn(methods, method)) throw new TypeError(`the ${name} declares no ${method}`);
    return Reflect.apply(Reflect.get(actor, method), actor, values);
  };
  const { endpoint, deliver } = endpointOf((outgoing) => channel.send(outgoing), 'callee');
  const answering = (answer: unknown): Reply => moving({ answer }, transfersIn([answer]));
  expose((invocation: Invocation) => handle(invocation).then(answering, failing), endpoint);
  const channel = channels.open(port, 'caller', {
    onArrived,
    onMessage: (message) =>
      Array.isArray(message) ? void handle(message as Invocation).catch(onFault) : deliver(message),
  });
  return channel;
}

/** comlink keeps each mark in a WeakMap, which is work for the garbage collector. */
function moving<Value>(value: Value, transfers: Transferable[]): Value {
  return transfers.length > 0 ? comlinkTransfer(value, transfers) : value;
}

function failing(thrown: unknown): Reply {
  const error = thrown instanceof Error ? thrown : new Error(String(thrown));
  const { name, message, stack } = error;
  return { failure: Object.assign({}, error, { name, message, stack }) };
}

/** Shows comlink a channel as the port that it expects. */
function endpointOf(
  send: (outgoing: Outgoing) => void,
  end: 'caller' | 'callee',
): { endpoint: Endpoint; deliver: (data: unknown) => void } {
  let listener: ((event: { data: unknown }) => void) | undefined;
  const deliver = (data: unknown): void => listener?.({ data });
  const postMessage = (message: { id: string }, transfers: Outgoing['transfers'] = []): void => {
    // Whichever way it couldn't go, the caller is answered with the reason, in comlink's own form.
    const onUnsendable = (error: Error): void => {
      const answer = { id: message.id, type: 'RAW', value: failing(error) };
      if (end === 'caller') deliver(answer);
      else postMessage(answer);
    };
    send({ message, transfers, onUnsendable });
  };
  const endpoint = {
    postMessage,
    addEventListener: (_type: string, added: typeof listener) => (listener = added),
    removeEventListener: () => (listener = undefined),
  };
  return { endpoint: endpoint as unknown as Endpoint, deliver };
}
