import { sizeOf } from '../../common/sizes.js';
import { atLimit, BoardcastError } from '../../protocol/errors.js';
import { LIMITS, TIMES } from '../../protocol/limits.js';
import type { Checked, Output } from '../../protocol/operations/index.js';
import type { StoredToken, Token } from './schema.js';
import type { Decision } from '../../journal/decision.js';
import { pageOfList } from '../../journal/paging.js';
import { SHARED_TABLES } from '../../store/layout.js';
import type { Store } from '../../store/store.js';
import type { Trial } from '../../journal/trial.js';

export type TokenDecision = Decision<{ token: Token }>;

/** Every token that was ever made. A revoked one is kept: it is why the server stays closed. */
export class Tokens {
  bytes = 0;
  #live = 0;
  readonly #byId = new Map<string, StoredToken>();
  readonly #trial: Trial;

  constructor(store: Store, trial: Trial) {
    this.#trial = trial;
    for (const { value } of store.tables.scan<StoredToken>(SHARED_TABLES.tokens, [])) {
      this.apply(value);
    }
  }

  get all(): StoredToken[] {
    return [...this.#byId.values()];
  }

  apply(token: StoredToken): void {
    const before = this.#byId.get(token.id);
    this.#trial.onEnd(() => this.#replace(token.id, token, before));
    this.#replace(token.id, before, token);
  }

  list(paging: Checked<'tokens/list'>): Output<'tokens/list'> {
    const { rows, next } = pageOfList(this.all, paging);
    return { tokens: rows.map(rowOf), next };
  }

  decideCreation(input: Checked<'tokens/create'>, hash: string, nowMs: number): TokenDecision {
    if (this.#live >= LIMITS.tokens) throw atLimit('tokens', LIMITS.tokens);
    const { name, role, projects, agents, agent: createdBy } = input;
    // The count orders the ids, and the hash keeps apart those that two servers make at once.
    const id = `k${this.#byId.size.toString(36).padStart(3, '0')}-${hash.slice(0, 6)}`;
    return storing({ id, name, role, projects, agents, createdBy, createdAtMs: nowMs, hash });
  }

  decideRevocation(id: string, nowMs: number): TokenDecision {
    const token = this.#require(id);
    if (!isLive(token)) return { answer: { token: rowOf(token) } };
    return storing({ ...token, revokedAtMs: nowMs, sessions: undefined });
  }

  /** Past the limit the oldest session goes, so a token can crowd out only its own browsers. */
  decideSignIn(id: string, hash: string, nowMs: number): TokenDecision {
    const token = this.#require(id);
    if (!isLive(token)) throw new BoardcastError('unauthorized', 'the token has been revoked');
    const sessions = [...(token.sessions ?? []), { hash, expiresAtMs: nowMs + TIMES.sessionMs }]
      .filter(({ expiresAtMs }) => expiresAtMs > nowMs)
      .slice(-LIMITS.sessionsPerToken);
    return storing({ ...token, sessions });
  }

  decideSignOut(id: string, hash: string): TokenDecision {
    const token = this.#require(id);
    return storing({ ...token, sessions: token.sessions?.filter((kept) => kept.hash !== hash) });
  }

  #require(id: string): StoredToken {
    const token = this.#byId.get(id);
    // Not echoed, since it may be a secret that was given in place of its id.
    if (!token) throw new BoardcastError('not_found', 'no token has that id');
    return token;
  }

  #replace(id: string, before: StoredToken | undefined, after: StoredToken | undefined): void {
    if (after) this.#byId.set(id, after);
    else this.#byId.delete(id);
    this.#live += Number(isLive(after)) - Number(isLive(before));
    this.bytes += sizeOf(after) - sizeOf(before);
  }
}

function isLive(token: StoredToken | undefined): boolean {
  return token !== undefined && token.revokedAtMs === undefined;
}

function storing(changed: StoredToken): TokenDecision {
  const token = { ...changed, version: (changed.version ?? 0) + 1 };
  return { answer: { token: rowOf(token) }, records: [{ type: 'token', token }] };
}

function rowOf({
  hash: _hash,
  sessions: _sessions,
  version: _version,
  ...row
}: StoredToken): Token {
  return row;
}
