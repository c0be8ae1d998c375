import { Writable } from 'node:stream';
import { fullGrant } from '../../src/gateway/access/grant.js';
import { InboundQueue } from '../../src/gateway/access/inbound-queue.js';
import { Multiplexer } from '../../src/gateway/multiplexer.js';
import { openingFor } from '../../src/gateway/services.js';
import { openStream } from '../../src/protocol/streams.js';

const PING = 0x9;

function* framesIn(bytes) {
  for (let at = 0; at < bytes.length;) {
    const short = bytes[at + 1];
    const start = at + (short < 126 ? 2 : short === 126 ? 4 : 10);
    const length =
      short < 126
        ? short
        : bytes.readUIntBE(start - (short === 126 ? 2 : 4), short === 126 ? 2 : 4);
    yield { opcode: bytes[at] & 0xf, payload: bytes.subarray(start, start + length) };
    at = start + length;
  }
}

/** A simulated WebSocket. Several followers share it by `sub`, and a lone one has it as its stream. */
export class Client {
  followers;
  #world;
  #cluster;
  #wire;

  constructor(world, cluster, followers) {
    this.#world = world;
    this.#cluster = cluster;
    this.followers = followers;
  }

  /** Opens the socket if it is closed, and subscribes whoever isn't subscribed. */
  async connect() {
    const { gateway } = this.#cluster;
    if (!gateway.isAlive) return;
    if (this.followers.length === 1) return this.#wire ?? this.#openStream(gateway);
    const wire = this.#wire ?? this.#openForOps(gateway);
    for (const follower of this.followers) {
      if ([...wire.subs.values()].includes(follower)) continue;
      // A name is not used twice, since frames of its last use may still be on their way.
      const sub = `s${++wire.lastSub}`;
      wire.subs.set(sub, follower);
      wire.send({ op: 'subscribe', sub, ...follower.begin() });
    }
  }

  unsubscribe() {
    const sub = this.#world.pick([...(this.#wire?.subs.keys() ?? [])]);
    if (sub === undefined) return;
    this.#wire.subs.delete(sub);
    this.#wire.send({ op: 'unsubscribe', sub });
  }

  /** Whatever was on its way is lost. */
  drop() {
    this.#wire?.close?.();
    this.#wire = undefined;
  }

  stall() {
    if (this.#wire) this.#wire.isStalled = true;
  }

  resume() {
    if (!this.#wire) return;
    this.#wire.isStalled = false;
    this.#read(this.#wire);
  }

  #newWire() {
    return (this.#wire = { isStalled: false, unread: [], subs: new Map(), lastSub: 0 });
  }

  async #openStream(gateway) {
    const wire = this.#newWire();
    const [follower] = this.followers;
    wire.subs.set(undefined, follower);
    const stream = openStream(follower.begin());
    const opening = await openingFor(stream, gateway.neighbours).catch((error) => {
      if (this.#wire === wire) follower.read({ event: 'stream.error', data: error.toJSON() });
    });
    if (this.#wire !== wire) return;
    if (opening && gateway.isAlive) gateway.fanOut.subscribe(this.#accept(gateway, wire), opening);
    else this.drop();
  }

  #openForOps(gateway) {
    const wire = this.#newWire();
    const connection = this.#accept(gateway, wire);
    const reader = { pause() {}, resume() {} };
    const ops = new InboundQueue(connection, reader, gateway, new Multiplexer(connection, gateway));
    wire.send = (op) =>
      wire.up(() => ops.receive({ data: Buffer.from(JSON.stringify(op)), isBinary: false }));
    wire.onClosed = () => ops.closed();
    return wire;
  }

  #accept(gateway, wire) {
    const [down, up] = [this.#world.lane(), this.#world.lane()];
    const socket = new Writable({
      writev: (chunks, done) => {
        const bytes = Buffer.concat(chunks.map(({ chunk }) => chunk));
        if (gateway.isAlive) down(() => (wire.unread.push(bytes), this.#read(wire)));
        done();
      },
    });
    const end = () =>
      down(() => {
        if (this.#wire !== wire) return;
        this.resume();
        this.drop();
      });
    const transport = { encoding: 'json', socket, isOpen: true, end };
    const connection = gateway.connections.add(transport, fullGrant());
    gateway.sockets.add(end);
    wire.up = (run) => up(() => gateway.isAlive && run());
    wire.pong = (payload) => wire.up(() => connection.writer.answered(payload));
    wire.close = () =>
      wire.up(() => {
        transport.isOpen = false;
        gateway.sockets.delete(end);
        gateway.connections.delete(connection);
        for (const subscription of connection.subscriptions)
          gateway.fanOut.unsubscribe(subscription);
        wire.onClosed?.();
      });
    return connection;
  }

  #read(wire) {
    while (this.#wire === wire && !wire.isStalled && wire.unread.length > 0) {
      for (const { opcode, payload } of framesIn(wire.unread.shift())) {
        if (opcode === PING) {
          wire.pong(payload);
          continue;
        }
        const message = JSON.parse(payload);
        wire.subs.get(message.sub)?.read(message);
        if (message.event === 'stream.error') wire.subs.delete(message.sub);
      }
    }
  }
}
