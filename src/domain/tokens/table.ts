import { sizeOf } from '../../common/sizes.js';
import { Table, type UndoLog } from '../../journal/table.js';
import { BoardcastError } from '../../protocol/errors.js';
import { compareText } from '../../protocol/text.js';
import type { StoredToken } from './schema.js';

declare module '../../journal/project.js' {
  interface Project {
    /** Only the `WHOLE_SERVER` has it. */
    tokens: Tokens;
  }
}

export const TOKENS_TABLE = 'tokens';

/** Every token that was ever made. A revoked one is kept: it is why the server stays closed. */
export class Tokens extends Table<StoredToken> {
  readonly name = TOKENS_TABLE;
  protected readonly noun = 'token';
  readonly #byLiveness = this.index<boolean>(isLive);

  constructor(undo: UndoLog) {
    super(undo, compareText);
  }

  get liveCount(): number {
    return this.#byLiveness.count(true);
  }

  override require(id: string): StoredToken {
    const token = this.get(id);
    // Not echoed, since it may be a secret that was given in place of its id.
    if (!token) throw new BoardcastError('not_found', 'no token has that id');
    return token;
  }

  protected override weigh(token: StoredToken): number {
    return sizeOf(token);
  }

  /** Its rows come whole, and by no event. */
  protected fold(): void {}
}

export function isLive({ revokedAtMs }: StoredToken): boolean {
  return revokedAtMs === undefined;
}
