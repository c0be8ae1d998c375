import type { BoardcastClient, CallInput, LiveConnection, Presence } from '../../client/index.js';
import { ignore } from '../../common/log.js';
import type { Fields } from '../../protocol/json.js';
import { showActivity } from '../board.js';

/**
 * The bridge's agent on the board. Its peer hangs on a socket, so it departs however the bridge
 * ends, and comes back with its announcements when the server does.
 */
export class BridgePeer {
  readonly #client: BoardcastClient;
  readonly #presence: Promise<Presence | undefined>;
  #connection: LiveConnection | undefined;
  #isClosed = false;

  /** `reachServer` resolves when the server answers, and starts one if it may. */
  constructor(client: BoardcastClient, reachServer: () => Promise<unknown>) {
    this.#client = client;
    this.#presence = reachServer().then(() => this.#attach(reachServer));
  }

  async say(name: 'peers/announce' | 'peers/withdraw', input: Fields): Promise<Fields> {
    const presence = await this.#presence;
    const announcement = input as CallInput<'peers/announce'>;
    if (name === 'peers/announce') return (await presence?.announce(announcement)) ?? {};
    await presence?.withdraw(announcement.name);
    return {};
  }

  async showActivity(): Promise<void> {
    const presence = await this.#presence;
    // On the socket, so that a peer which has to be attached anew also departs with it.
    if (presence?.peer && this.#connection) await showActivity(this.#connection.call);
  }

  close(): void {
    this.#isClosed = true;
    this.#connection?.close();
  }

  async #attach(reachServer: () => Promise<unknown>): Promise<Presence | undefined> {
    await this.#replaceHooksPeer().catch(ignore);
    if (this.#isClosed) return undefined;
    this.#connection = this.#client.connect();
    this.#connection.onStatus((status) => {
      if (status === 'reconnecting') void reachServer();
    });
    return this.#connection.attach();
  }

  /** The session's first hook may have come sooner, and one agent should be one row. */
  async #replaceHooksPeer(): Promise<void> {
    const { peer } = await this.#client.call('peers/heartbeat', {});
    if (peer.announcements.length === 0) await this.#client.call('peers/detach', { peer: peer.id });
  }
}
