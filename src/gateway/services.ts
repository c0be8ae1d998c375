import type { Surroundings } from '../runtime/actor.js';
import type { Keyring } from './access/keyring.js';
import type { Shares } from './access/shares.js';
import type { Dispatcher } from './dispatcher.js';
import type { Connections } from './fan-out/connections.js';
import type { FanOut } from './fan-out/fan-out.js';
import type { Neighbours } from './neighbours.js';

/** What the gateway's routes and sockets are built on. */
export interface Services extends Surroundings {
  neighbours: Neighbours;
  keyring: Keyring;
  shares: Shares;
  dispatcher: Dispatcher;
  connections: Connections;
  fanOut: FanOut;
}
