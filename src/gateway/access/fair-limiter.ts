// How the gateway's work is shared among its clients.
import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { Writable } from 'node:stream';
import { getOrCreate } from '../../common/collections.js';
import { atLimit, BoardcastError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import type { Clock } from '../../runtime/index.js';
import type { Grant } from './grant.js';

/** A read may be answered with megabytes, so it counts for many small writes. */
const READ_WEIGHT = 32;
const BYTES_PER_WEIGHT = 4_096;

/** One token at one address. */
interface Client {
  busyConnections: number;
  calls: number;
  waits: number;
}

/** One connection, and the weight of its calls that are being worked on. */
export class ConnectionLoad {
  readonly clientName: string;
  weight = 0;

  constructor(grant: Grant, socket: Writable) {
    this.clientName = `${grant.id} ${(socket as Socket).remoteAddress}`;
  }
}

/** One call's place in the work. */
export interface Permit {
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
export class FairLimiter {
  readonly #clients = new Map<string, Client>();
  #busyClients = 0;

  hasRoom(load: ConnectionLoad, shared: number = LIMITS.sharedCalls): boolean {
    if (load.weight === 0) return true;
    const connections = this.#clients.get(load.clientName)?.busyConnections ?? 1;
    return load.weight * connections * this.#busyClients < shared;
  }

  /** Refuses a client that has reached its own limit, over however many connections. */
  begin(load: ConnectionLoad, weight: number): Permit {
    const name = load.clientName;
    const client = getOrCreate(this.#clients, name, () => ({
      busyConnections: 0,
      calls: 0,
      waits: 0,
    }));
    if (client.calls >= LIMITS.callsPerClient) {
      throw atLimit('unanswered calls of one client', LIMITS.callsPerClient);
    }
    this.#count(client, load, weight);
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
        this.#count(client, load, -weight);
      },
      end: () => {
        if (state === 'waiting') client.waits -= 1;
        else this.#count(client, load, -weight);
        state = 'ended';
        if (client.calls + client.waits === 0) this.#clients.delete(name);
      },
    };
  }

  #count(client: Client, load: ConnectionLoad, weight: number): void {
    const step = Math.sign(weight);
    if (load.weight === 0 || load.weight + weight === 0) client.busyConnections += step;
    if (client.calls === 0 || client.calls + step === 0) this.#busyClients += step;
    load.weight += weight;
    client.calls += step;
  }
}

/** Gives HTTP requests their turns. Node reads pipelined ones eagerly, so too many are refused. */
export class RequestLimiter {
  readonly #limiter: FairLimiter;
  readonly #loads = new WeakMap<Socket, ConnectionLoad>();

  constructor(limiter: FairLimiter) {
    this.#limiter = limiter;
  }

  begin({ socket, method, headers }: IncomingMessage, grant: Grant): Permit {
    const load = getOrCreate(this.#loads, socket, () => new ConnectionLoad(grant, socket));
    if (!this.#limiter.hasRoom(load, LIMITS.sharedRequests)) {
      throw new BoardcastError(
        'busy',
        'the limit of unanswered requests on a connection is reached',
      );
    }
    const bytes = Number(headers['content-length'] ?? 0);
    const permit = this.#limiter.begin(load, weightOf(method === 'GET', bytes));
    return {
      startWaiting: permit.startWaiting,
      end: () => {
        permit.end();
        // A proxy's next request on this connection may be another client's.
        if (load.weight === 0) this.#loads.delete(socket);
      },
    };
  }
}

/** A few milliseconds of work, with what their answers take. */
const OPS_PER_TURN = 32;
/** They take their turns as if they were one project's. */
const HANDSHAKES = Symbol();

interface Waiter {
  proceed(): void;
}

/**
 * Keeps a turn of the event loop short, however many sockets flood. Those with held ops share a
 * budget, by project and then by socket. A socket that sends one op now and then needs none, and so
 * waits behind nobody.
 */
export class TurnBudget {
  turn = 0;
  readonly #clock: Clock;
  /** The project whose turn is next comes first. */
  readonly #waiting = new Map<unknown, Set<Waiter>>();
  #spent = 0;
  #atTurnEnd: (() => void)[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  spend(weight: number): void {
    if (this.#spent === 0) this.atTurnEnd(() => this.#nextTurn());
    this.#spent += weight;
  }

  /** The tasks of a turn share one wait, since each costs as much as a small call. */
  atTurnEnd(task: () => void): void {
    if (this.#atTurnEnd.push(task) > 1) return;
    void this.#clock.yield().then(() => {
      for (const due of this.#atTurnEnd.splice(0)) due();
    });
  }

  /** If there is none, the queue proceeds in a later turn. */
  hasRoomFor(queue: Waiter, project: unknown): boolean {
    if (this.#spent < OPS_PER_TURN) return true;
    getOrCreate(this.#waiting, project, () => new Set<Waiter>()).add(queue);
    return false;
  }

  /** A crowd's handshakes arrive in one turn, which the open sockets would have to sit out. */
  forHandshake(): Promise<void> {
    return new Promise((resolve) => {
      const proceed = (): void => resolve(this.spend(1));
      if (this.hasRoomFor({ proceed }, HANDSHAKES)) proceed();
    });
  }

  #nextTurn(): void {
    this.turn += 1;
    this.#spent = 0;
    for (const [project, queues] of this.#waiting) {
      if (this.#spent >= OPS_PER_TURN) return;
      const [queue] = queues as Iterable<Waiter> as [Waiter];
      queues.delete(queue);
      this.#waiting.delete(project);
      if (queues.size > 0) this.#waiting.set(project, queues);
      queue.proceed();
    }
  }
}
