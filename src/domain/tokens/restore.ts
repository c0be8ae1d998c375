import type { Carried } from '../../store/backup.js';
import type { StoredToken } from './schema.js';
import { TOKENS_TABLE } from './table.js';

/**
 * A restore winds the board back, and not who may reach it. The replaced store's tokens stay as they
 * were, and none that either side has revoked works again. If the replaced ones can't be read, any
 * of the backup's may have been revoked since, so all are. Every browser is signed out.
 */
export const CARRIED_TOKENS: Carried<StoredToken> = {
  table: TOKENS_TABLE,
  merge(restored, replaced) {
    const unknownAtMs = replaced ? undefined : Date.now();
    const byId = new Map<string, StoredToken>();
    for (const token of [...restored, ...(replaced ?? [])]) {
      const revokedAtMs = byId.get(token.id)?.revokedAtMs ?? token.revokedAtMs ?? unknownAtMs;
      byId.set(token.id, { ...token, revokedAtMs, sessions: undefined });
    }
    return Array.from(byId, ([id, value]) => ({ key: [id], value }));
  },
};
