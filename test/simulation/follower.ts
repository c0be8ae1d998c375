import { Writable } from 'node:stream';
import { fullGrant } from '../../src/gateway/access/grant.js';
import { openStream } from '../../src/protocol/streams.js';
import { openingFor } from '../../src/gateway/services.js';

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

/** A client on a simulated WebSocket. It records all that it reads, connection by connection. */
export class Follower {
  /** Each `{resumedFrom, messages}`. */
  sessions = [];
  parameters;
  #world;
  #cluster;
  #wire;

  constructor(world, cluster, parameters) {
    this.#world = world;
    this.#cluster = cluster;
    this.parameters = parameters;
  }

  get messages() {
    return this.sessions.flatMap(({ messages }) => messages);
  }

  get isConnected() {
    return this.#wire !== undefined;
  }

  async connect() {
    if (this.#wire) return;
    const wire = (this.#wire = { isOpen: true, isStalled: false, unread: [] });
    const { neighbours, connections, fanOut } = this.#cluster.gateway;
    const lastEventId = this.messages.findLast(({ id }) => id)?.id;
    const follow = openStream({ ...this.parameters, lastEventId });
    const opening = await openingFor(follow, neighbours).catch(() => undefined);
    if (this.#wire !== wire) return;
    if (!opening) return this.drop();

    const [down, up] = [this.#world.lane(), this.#world.lane()];
    const session = { resumedFrom: lastEventId, messages: [] };
    this.sessions.push(session);
    wire.read = () => {
      while (wire.isOpen && !wire.isStalled && wire.unread.length > 0) {
        for (const { opcode, payload } of framesIn(wire.unread.shift())) {
          if (opcode === PING) up(() => wire.isOpen && connection.writer.answered(payload));
          else session.messages.push(JSON.parse(payload));
        }
      }
    };
    const socket = new Writable({
      writev(chunks, done) {
        const bytes = Buffer.concat(chunks.map(({ chunk }) => chunk));
        down(() => (wire.unread.push(bytes), wire.read()));
        done();
      },
    });
    const end = () => down(() => this.#wire === wire && this.drop());
    const connection = connections.add(
      { encoding: 'json', socket, isOpen: true, end },
      fullGrant(),
    );
    wire.close = () =>
      up(() => {
        connections.delete(connection);
        for (const subscription of connection.subscriptions) fanOut.unsubscribe(subscription);
      });
    fanOut.subscribe(connection, opening);
  }

  /** Whatever was on its way is lost. */
  drop() {
    if (this.#wire) this.#wire.isOpen = false;
    this.#wire?.close?.();
    this.#wire = undefined;
  }

  stall() {
    if (this.#wire) this.#wire.isStalled = true;
  }

  resume() {
    if (this.#wire) this.#wire.isStalled = false;
    this.#wire?.read?.();
  }
}
