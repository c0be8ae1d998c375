import { ignore } from '../../common/log.js';
import { hashOf, newSecret } from '../../common/secrets.js';
import { GATEWAY } from '../../contracts/actors.js';
import type { Decision } from '../../journal/decision.js';
import { pageOf } from '../../journal/paging.js';
import type { Applied, Engine, Job, Rules, Service } from '../../journal/rules.js';
import { atLimit, BoardcastError } from '../../protocol/errors.js';
import { LIMITS, TIMES } from '../../protocol/limits.js';
import { WHOLE_SERVER } from '../../protocol/names.js';
import type { Checked, Output } from '../../protocol/operations/index.js';
import type { StoredToken, Token } from './schema.js';
import { isLive, Tokens } from './table.js';

export type TokenChange = (tokens: Tokens, nowMs: number) => Decision<{ token: Token }>;

/** Where the tokens are kept: by a server's journal, or by `boardcast token` in a stopped store. */
export interface TokenKeeper {
  /** Resolves when the change is stored, and enforced by this server's gateway if there is one. */
  commit(change: TokenChange, request?: Job<unknown>['request']): Promise<{ token: Token }>;
  read<Answer>(look: (tokens: Tokens) => Answer): Answer | Promise<Answer>;
}

export class TokenAdmin {
  readonly #keeper: TokenKeeper;

  constructor(keeper: TokenKeeper) {
    this.#keeper = keeper;
  }

  /** The secret stays out of the decision's answer, because that is stored in a receipt. */
  async create(input: Checked<'tokens/create'>): Promise<Output<'tokens/create'>> {
    const { name, role, projects, agents, agent: createdBy } = input;
    const secret = newSecret();
    const hash = hashOf(secret);
    const creation: TokenChange = (tokens, nowMs) => {
      if (tokens.liveCount >= LIMITS.tokens) throw atLimit('tokens', LIMITS.tokens);
      // The count orders the ids, and the hash keeps apart those that two servers make at once.
      const id = `k${tokens.size.toString(36).padStart(3, '0')}-${hash.slice(0, 6)}`;
      return storing({ id, name, role, projects, agents, createdBy, createdAtMs: nowMs, hash });
    };
    const { token } = await this.#keeper.commit(creation, requestOf('tokens/create', input));
    const isNew = await this.#keeper.read((tokens) => tokens.get(token.id)?.hash === hash);
    return isNew ? { token, secret } : { token };
  }

  async list({ limit, after }: Checked<'tokens/list'>): Promise<Output<'tokens/list'>> {
    const { rows, next } = await this.#keeper.read((tokens) => pageOf(tokens, { limit, after }));
    return { tokens: rows.map(rowOf), next };
  }

  revoke(input: Checked<'tokens/revoke'>): Promise<Output<'tokens/revoke'>> {
    const revocation: TokenChange = (tokens, nowMs) => {
      const token = tokens.require(input.id);
      if (!isLive(token)) return { answer: { token: rowOf(token) }, isCleanup: true };
      return amending({ ...token, revokedAtMs: nowMs, sessions: undefined });
    };
    return this.#keeper.commit(revocation, requestOf('tokens/revoke', input));
  }
}

class TokenService implements Service, TokenKeeper {
  readonly handlers: Service['handlers'];
  readonly #engine: Engine;
  #enforced: Promise<void> = Promise.resolve();

  constructor(engine: Engine) {
    const admin = new TokenAdmin(this);
    this.#engine = engine;
    this.handlers = {
      'tokens/create': (input) => admin.create(input),
      'tokens/list': (input) => admin.list(input),
      'tokens/revoke': (input) => admin.revoke(input),
    };
  }

  async commit(change: TokenChange, request?: Job<unknown>['request']): Promise<{ token: Token }> {
    const answer = await this.#engine.write({
      project: WHOLE_SERVER,
      decide: ({ tokens }, { nowMs }) => change(tokens, nowMs),
      request,
    });
    await this.#enforced;
    return answer;
  }

  read<Answer>(look: (tokens: Tokens) => Answer): Answer | Promise<Answer> {
    return this.#engine.read<Answer>(WHOLE_SERVER, ({ tokens }) => look(tokens));
  }

  /** Past the limit the oldest session goes, so a token can crowd out only its own browsers. */
  async signIn(id: string, hash: string): Promise<void> {
    await this.commit((tokens, nowMs) => {
      const token = tokens.require(id);
      if (!isLive(token)) throw new BoardcastError('unauthorized', 'the token has been revoked');
      const sessions = [...(token.sessions ?? []), { hash, expiresAtMs: nowMs + TIMES.sessionMs }]
        .filter(({ expiresAtMs }) => expiresAtMs > nowMs)
        .slice(-LIMITS.sessionsPerToken);
      return amending({ ...token, sessions });
    });
  }

  async signOut(id: string, hash: string): Promise<void> {
    await this.commit((tokens) => {
      const token = tokens.require(id);
      return amending({ ...token, sessions: token.sessions?.filter((kept) => kept.hash !== hash) });
    });
  }

  applied({ project, records }: Applied): void {
    if (project.name !== WHOLE_SERVER) return;
    this.#enforce(records.flatMap((it) => (it.type === 'row' ? (it.row as StoredToken) : [])));
  }

  async enforceAll(): Promise<void> {
    await this.read((tokens) => this.#enforce([...tokens.rows()]));
  }

  /** A gateway that can't be reached is told of all the tokens when it is linked again. */
  #enforce(tokens: StoredToken[]): void {
    if (tokens.length === 0) return;
    this.#enforced = this.#engine.context.ref(GATEWAY).learnTokens(tokens).catch(ignore);
  }
}

export const TOKENS: Rules<TokenService> = {
  serverTables: (undo) => ({ tokens: new Tokens(undo) }),
  service: (engine) => new TokenService(engine),
};

function requestOf(
  name: 'tokens/create' | 'tokens/revoke',
  input: { agent: string },
): Job<unknown>['request'] {
  const whole = { ...input, project: WHOLE_SERVER };
  return { name, input: whole };
}

function storing(changed: StoredToken): Decision<{ token: Token }> {
  const row = { ...changed, version: (changed.version ?? 0) + 1 };
  return { answer: { token: rowOf(row) }, records: [{ type: 'row', table: 'tokens', row }] };
}

/** A full memory doesn't refuse it, or nobody could sign in to make room. */
function amending(changed: StoredToken): Decision<{ token: Token }> {
  return { ...storing(changed), isCleanup: true };
}

function rowOf({
  hash: _hash,
  sessions: _sessions,
  version: _version,
  ...row
}: StoredToken): Token {
  return row;
}
