import { hashOf, newSecret } from '../../common/secrets.js';
import { WHOLE_SERVER } from '../../protocol/names.js';
import type { Checked, Output } from '../../protocol/operations/index.js';
import type { Token } from './schema.js';
import { type Job, jobFor } from '../../journal/writer.js';
import type { TokenDecision, Tokens } from './tokens.js';

export type TokenJob = Omit<Job<unknown>, 'decide'> & {
  decide: (project: unknown, context: { nowMs: number }) => TokenDecision;
};

/** Resolves when the change is stored, and enforced by this server's gateway if there is one. */
export type CommitTokens = (job: TokenJob) => Promise<{ token: Token }>;

/** Every change to a token or its sessions, whether a server makes it or `boardcast token`. */
export class TokenService {
  readonly #tokens: Tokens;
  readonly #commit: CommitTokens;

  constructor(tokens: Tokens, commit: CommitTokens) {
    this.#tokens = tokens;
    this.#commit = commit;
  }

  /** The secret stays out of the job's answer, because that is stored in a receipt. */
  async create(input: Checked<'tokens/create'>): Promise<Output<'tokens/create'>> {
    const secret = newSecret();
    const hash = hashOf(secret);
    const decide: TokenJob['decide'] = (_project, { nowMs }) =>
      this.#tokens.decideCreation(input, hash, nowMs);
    const job = jobFor('tokens/create', { ...input, project: WHOLE_SERVER }, decide);
    const { token } = await this.#commit({ ...job, decide });
    return this.#tokens.all.some((stored) => stored.hash === hash) ? { token, secret } : { token };
  }

  async list(input: Checked<'tokens/list'>): Promise<Output<'tokens/list'>> {
    return this.#tokens.list(input);
  }

  revoke(input: Checked<'tokens/revoke'>): Promise<Output<'tokens/revoke'>> {
    const decide: TokenJob['decide'] = (_project, { nowMs }) =>
      this.#tokens.decideRevocation(input.id, nowMs);
    const job = jobFor('tokens/revoke', { ...input, project: WHOLE_SERVER }, decide);
    return this.#commit({ ...job, decide });
  }

  signIn(id: string, hash: string): Promise<void> {
    return this.#changeSessions((_project, { nowMs }) =>
      this.#tokens.decideSignIn(id, hash, nowMs),
    );
  }

  signOut(id: string, hash: string): Promise<void> {
    return this.#changeSessions(() => this.#tokens.decideSignOut(id, hash));
  }

  /** A full memory doesn't refuse it, or nobody could sign in to make room. */
  async #changeSessions(decide: TokenJob['decide']): Promise<void> {
    await this.#commit({ project: WHOLE_SERVER, decide, isCleanup: true });
  }
}
