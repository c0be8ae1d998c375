import { getOrCreate } from '../../common/collections.js';
import { hashOf, isOwnerProven } from '../../common/secrets.js';
import { LIMITS } from '../../protocol/limits.js';
import type { StoredToken } from '../../domain/tokens/schema.js';
import type { Credentials } from './credentials.js';
import { fullGrant, Grant } from './grant.js';

const UNKNOWN = fullGrant().end('the token is not known to this server');
const OWNER = fullGrant('owner');

/**
 * The gateway's copy of the tokens. A token is only ever made and then revoked, so news of them
 * may come twice or in any order, and none can open what has been closed.
 */
export class Keyring {
  readonly #folder: string;
  readonly #askAround: (() => Promise<StoredToken[]>) | undefined;
  readonly #byHash = new Map<string, Grant>();
  /** By a hash of the cookie. The one that was used longest ago is first. */
  readonly #sessions = new Map<string, Grant>();
  /** Everybody's, until the first token ends it. */
  readonly #tokenless = fullGrant();

  /** `askAround` is for a server that shares its tokens, and may be a moment behind the others. */
  constructor(dataFolder: string, askAround?: () => Promise<StoredToken[]>) {
    this.#askAround = askAround;
    this.#folder = dataFolder;
  }

  get isRequired(): boolean {
    return this.#tokenless.ending !== undefined;
  }

  learn(tokens: readonly StoredToken[]): void {
    for (const token of tokens) {
      const grant = getOrCreate(this.#byHash, token.hash, () => new Grant(token, token.id));
      if (token.revokedAtMs !== undefined) grant.end('the token has been revoked');
      this.#tokenless.end('this server needs a token');
    }
  }

  /** A caller that may not come in gets a grant that has ended, and that says why. */
  async grantFor({ secret, session }: Credentials): Promise<Grant> {
    const grant = await this.#ofToken(secret);
    if (session === undefined || grant.id === undefined || grant.ending !== undefined) return grant;
    const key = hashOf(`${secret} ${session}`);
    const own = this.#sessions.get(key);
    this.#sessions.delete(key);
    // Cookies without a session can't be told apart, so one browser's sign-out must not last.
    const isKept = own && (session !== '' || own.ending === undefined);
    const [oldest = ''] = this.#sessions.keys();
    if (this.#sessions.size >= LIMITS.sessions) this.#sessions.delete(oldest);
    return getOrCreate(this.#sessions, key, () =>
      isKept ? own : new Grant(grant.rights, grant.id, grant),
    );
  }

  /** Ends what one browser holds of a token. The token goes on. Returns whether anything ended. */
  async signOut(credentials: Credentials): Promise<boolean> {
    const grant = await this.grantFor(credentials);
    if (!grant.isSession || grant.ending !== undefined) return false;
    grant.end('this browser has signed out');
    return true;
  }

  async #ofToken(secret: string | undefined): Promise<Grant> {
    const known = this.#find(secret);
    if (known !== UNKNOWN || !this.#askAround) return known;
    this.learn(await this.#askAround());
    return this.#find(secret);
  }

  #find(secret: string | undefined): Grant {
    if (secret === undefined || !this.isRequired) return this.#tokenless;
    const hash = hashOf(secret);
    return this.#byHash.get(hash) ?? (isOwnerProven(this.#folder, secret) ? OWNER : UNKNOWN);
  }
}
