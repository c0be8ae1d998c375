import { getOrCreate } from '../../common/collections.js';
import { hashOf, isOwnerProven, redeemLink } from '../../common/secrets.js';
import type { StoredToken } from '../../domain/tokens/schema.js';
import type { Credentials } from './credentials.js';
import { fullGrant, Grant } from './grant.js';

const SIGNED_OUT = 'this browser has signed out, or its session has run out';

const OWNER = fullGrant('owner');
const UNKNOWN_TOKEN = fullGrant().end('the token is not known to this server');
const UNKNOWN_SESSION = fullGrant().end(SIGNED_OUT);
const PROXIED = fullGrant().end(
  'a request that a proxy passed on needs a token: make one with `boardcast token create`',
);

interface Known {
  grant: Grant;
  row?: StoredToken;
}

/** The gateway's copy of the tokens and their sessions. Changes may come twice, or in any order. */
export class Keyring {
  readonly #folder: string;
  readonly #latestTokens: (() => Promise<StoredToken[]>) | undefined;
  /** Both by the hash of the secret. */
  readonly #tokens = new Map<string, Known>();
  readonly #sessions = new Map<string, { grant: Grant; expiresAtMs: number }>();
  /** Everybody's, until the first token ends it. */
  readonly #tokenless = fullGrant();
  readonly #now: () => number;

  /** `latestTokens` is for a server that shares its tokens, and may be a moment behind the others. */
  constructor(dataFolder: string, now: () => number, latestTokens?: () => Promise<StoredToken[]>) {
    this.#folder = dataFolder;
    this.#now = now;
    this.#latestTokens = latestTokens;
  }

  get isRequired(): boolean {
    return this.#tokenless.ending !== undefined;
  }

  learn(rows: readonly StoredToken[]): void {
    for (const row of rows) {
      this.#tokenless.end('this server needs a token');
      const known = getOrCreate(this.#tokens, row.hash, (): Known => ({
        grant: new Grant(row, row.id),
      }));
      if (row.revokedAtMs !== undefined) known.grant.end('the token has been revoked');
      // Its sessions have ended with it. They stay, so that their browsers are told why.
      if (known.grant.ending !== undefined) continue;
      if (known.row && (known.row.version ?? 0) >= (row.version ?? 0)) continue;
      const kept = new Set(row.sessions?.map(({ hash }) => hash));
      for (const { hash } of known.row?.sessions ?? []) if (!kept.has(hash)) this.#endSession(hash);
      for (const { hash, expiresAtMs } of row.sessions ?? []) {
        if (expiresAtMs <= this.#now() || this.#sessions.has(hash)) continue;
        this.#sessions.set(hash, { grant: new Grant(row, row.id, known.grant), expiresAtMs });
      }
      known.row = row;
    }
  }

  /** Returns whether any session has ended. */
  endExpiredSessions(): boolean {
    const { size } = this.#sessions;
    for (const [hash, { expiresAtMs }] of this.#sessions) {
      if (expiresAtMs <= this.#now()) this.#endSession(hash);
    }
    return this.#sessions.size < size;
  }

  /** What was given to sign in with: a token, or a link that stands for one. */
  tokenFor(given: string): string {
    return redeemLink(this.#folder, given) ?? given;
  }

  /** A caller that may not come in gets a grant that has ended, and that says why. */
  async grantFor(credentials: Credentials): Promise<Grant> {
    const grant = this.#find(credentials);
    if (!this.#latestTokens || (grant !== UNKNOWN_TOKEN && grant !== UNKNOWN_SESSION)) return grant;
    this.learn(await this.#latestTokens());
    return this.#find(credentials);
  }

  #find({ token, session, isProxied }: Credentials): Grant {
    if (!this.isRequired) return isProxied ? PROXIED : this.#tokenless;
    if (token !== undefined) {
      const grant = this.#tokens.get(hashOf(token))?.grant;
      return grant ?? (isOwnerProven(this.#folder, token) ? OWNER : UNKNOWN_TOKEN);
    }
    if (session === undefined) return this.#tokenless;
    return this.#sessions.get(hashOf(session))?.grant ?? UNKNOWN_SESSION;
  }

  #endSession(hash: string): void {
    this.#sessions.get(hash)?.grant.end(SIGNED_OUT);
    this.#sessions.delete(hash);
  }
}
