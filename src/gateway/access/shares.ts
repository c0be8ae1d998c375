import type { Socket } from 'node:net';
import type { Writable } from 'node:stream';
import { atLimit } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { getOrCreate } from '../../runtime/collections.js';
import type { Grant } from './grant.js';

/** A read may be answered with megabytes, so it counts for many small writes. */
const READ_WEIGHT = 32;
const BYTES_PER_WEIGHT = 4_096;

/** One token at one address. */
interface Client {
  busyLanes: number;
  calls: number;
  waits: number;
}

/** One connection, and the weight of its calls that are being worked on. */
export class Lane {
  readonly clientName: string;
  load = 0;

  constructor(grant: Grant, socket: Writable) {
    this.clientName = `${grant.id} ${(socket as Socket).remoteAddress}`;
  }
}

/** One call's place in the work. */
export interface Turn {
  /** It waits for news from now on, which holds nobody up. */
  startWaiting: () => void;
  end: () => void;
}

export function weightOf(isRead: boolean, bytes: number): number {
  const sizeWeight = Math.floor(Math.min(bytes, LIMITS.requestBytes) / BYTES_PER_WEIGHT);
  return (isRead ? READ_WEIGHT : 1) + sizeWeight;
}

/**
 * The actors answer in order, so whatever one client has queued there, all others wait behind.
 * This keeps that queue short: it is split evenly among the busy clients, and each one's part among
 * its busy connections. A connection with nothing under way always has room for one call.
 */
export class Shares {
  readonly #clients = new Map<string, Client>();
  #busyClients = 0;

  hasRoom(lane: Lane): boolean {
    if (lane.load === 0) return true;
    const lanes = this.#clients.get(lane.clientName)?.busyLanes ?? 1;
    return lane.load * lanes * this.#busyClients < LIMITS.sharedCalls;
  }

  /** Refuses a client that has reached its own limit, over however many connections. */
  begin(lane: Lane, weight: number): Turn {
    const name = lane.clientName;
    const client = getOrCreate(this.#clients, name, () => ({ busyLanes: 0, calls: 0, waits: 0 }));
    if (client.calls >= LIMITS.callsPerClient) {
      throw atLimit('unanswered calls of one client', LIMITS.callsPerClient);
    }
    this.#count(client, lane, weight);
    let state: 'working' | 'waiting' | 'ended' = 'working';
    return {
      startWaiting: () => {
        // A tool call makes several calls, and may go on when its request has been dropped.
        if (state !== 'working') return;
        if (client.waits >= LIMITS.waitsPerClient) {
          throw atLimit('waiting calls of one client', LIMITS.waitsPerClient);
        }
        state = 'waiting';
        client.waits += 1;
        this.#count(client, lane, -weight);
      },
      end: () => {
        if (state === 'waiting') client.waits -= 1;
        else this.#count(client, lane, -weight);
        state = 'ended';
        if (client.calls + client.waits === 0) this.#clients.delete(name);
      },
    };
  }

  #count(client: Client, lane: Lane, weight: number): void {
    const step = Math.sign(weight);
    if (lane.load === 0 || lane.load + weight === 0) client.busyLanes += step;
    if (client.calls === 0 || client.calls + step === 0) this.#busyClients += step;
    lane.load += weight;
    client.calls += step;
  }
}
