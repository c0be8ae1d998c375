import { ignore } from '../../common/log.js';
import { hashOf, newSecret } from '../../common/secrets.js';
import type { GatewayRef } from '../../contracts/actors.js';
import { WHOLE_SERVER } from '../../protocol/names.js';
import type { Checked, OperationName, Output } from '../../protocol/operations/index.js';
import type { StoredToken } from './schema.js';
import type { Decide } from '../../journal/decision.js';
import type { Entry } from '../../journal/entry.js';
import { jobFor, type Submission, type Writer } from '../../journal/writer.js';
import type { Tokens } from './tokens.js';

/** Makes and revokes tokens, and tells the gateway of every change, whichever server made it. */
export class TokenService {
  readonly #tokens: Tokens;
  readonly #writer: Writer;
  readonly #gateway: GatewayRef;
  #told: Promise<void> = Promise.resolve();

  constructor(tokens: Tokens, writer: Writer, gateway: GatewayRef) {
    this.#tokens = tokens;
    this.#writer = writer;
    this.#gateway = gateway;
  }

  /** The secret stays out of the job's answer, because that is stored in a receipt. */
  async create(input: Checked<'tokens/create'>): Promise<Output<'tokens/create'>> {
    const secret = newSecret();
    const hash = hashOf(secret);
    const { token } = await this.#submit('tokens/create', input, (_project, { nowMs }) =>
      this.#tokens.decideCreation(input, hash, nowMs),
    );
    const isRepeat = !this.#tokens.all.some((stored) => stored.hash === hash);
    return isRepeat ? { token } : { token, secret };
  }

  revoke(input: Checked<'tokens/revoke'>): Promise<Output<'tokens/revoke'>> {
    return this.#submit('tokens/revoke', input, (_project, { nowMs }) =>
      this.#tokens.decideRevocation(input.id, nowMs),
    );
  }

  ingested({ project, records }: Entry): void {
    if (project !== WHOLE_SERVER) return;
    this.tell(records.flatMap((record) => (record.type === 'token' ? record.token : [])));
  }

  /** A gateway that can't be reached is told of all the tokens when it is linked again. */
  tell(tokens: StoredToken[]): void {
    if (tokens.length > 0) this.#told = this.#gateway.learnTokens(tokens).catch(ignore);
  }

  /** Answers only when the gateway enforces the change. */
  async #submit<Answer>(
    name: OperationName,
    input: Submission,
    decide: Decide<Answer>,
  ): Promise<Answer> {
    const job = jobFor(name, { ...input, project: WHOLE_SERVER }, decide);
    const answer = await this.#writer.submit(job);
    await this.#told;
    return answer;
  }
}
