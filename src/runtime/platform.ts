// What the runtime takes from the machine. It is all that a simulation replaces.
import {
  MessageChannel,
  type MessagePort,
  receiveMessageOnPort,
  type Transferable,
} from 'node:worker_threads';
import { type Clock, stopwatchMs, systemClock } from './clock.js';

/** What the runtime needs of a MessagePort. */
export interface Port {
  postMessage(value: unknown, transfers?: readonly Transferable[]): void;
  on(event: 'message' | 'close', listener: (value: unknown) => void): unknown;
  close(): void;
}

export interface Platform {
  clock: Clock;
  stopwatchMs: () => number;
  /** Runs `task` at the end of this turn of the event loop. */
  defer: (task: () => void) => void;
  createPorts: () => { port1: Port; port2: Port };
  /** Takes the next message off a port, without waiting for its event. */
  receive: (port: Port) => { message: unknown } | undefined;
  /** Sleeps while a counter in shared memory is `seen`, until it is notified. */
  wait: (counter: BigInt64Array, seen: bigint) => unknown;
  notify: (counter: BigInt64Array) => void;
  /** Hears of each handler's beginning and end. */
  trace?: (from: string, to: string, what: 'begins' | 'answers' | 'fails', value: unknown) => void;
  /** Holds a message back, behind those with the same address. Keys promise no order among them. */
  stagger?: (address: string, deliver: () => void) => void;
}

export const nodePlatform: Platform = {
  clock: systemClock,
  stopwatchMs,
  defer: (task) => void setImmediate(task),
  createPorts: () => new MessageChannel(),
  receive: (port) => receiveMessageOnPort(port as MessagePort),
  wait: (counter, seen) => Atomics.waitAsync(counter, 0, seen).value,
  notify: (counter) => void Atomics.notify(counter, 0),
};
