import { z } from 'zod';
import * as field from '../../protocol/fields.js';
import { LIMITS } from '../../protocol/limits.js';
import { next, read, write } from '../../protocol/operations/define.js';

const role = z.enum(['read', 'write', 'admin']);
const names = field.listOf(field.name, LIMITS.namesPerToken).min(1, 'must not be empty');

export const Token = z.object({
  id: z.string(),
  name: z.string().optional(),
  role,
  projects: z.array(z.string()).optional(),
  agents: z.array(z.string()).optional(),
  createdBy: z.string(),
  createdAtMs: z.number(),
  revokedAtMs: z.number().optional(),
});
export type Token = z.infer<typeof Token>;

/** A token as the server keeps it: with the hash of its secret, and never the secret. */
export interface StoredToken extends Token {
  hash: string;
  /** The browsers that have signed in with it, oldest first, each by the hash of its cookie. */
  sessions?: { hash: string; expiresAtMs: number }[] | undefined;
  /** Counts its changes, which a gateway may hear of in any order. */
  version?: number;
}

const forAdmins = { role: 'admin', scope: 'server' } as const;

export const TOKEN_OPERATIONS = {
  'tokens/create': write('journal', {
    description: 'Make a token. From the first one on, every caller needs one.',
    ...forAdmins,
    input: {
      role: role.describe('What it may do'),
      name: field.name.optional().describe('Whom or what it is for'),
      projects: names.optional().describe('Hold it to these projects'),
      agents: names.optional().describe('Hold it to these agent names; a last * is any ending'),
    },
    output: {
      token: Token,
      secret: z.string().optional().describe('Told once: a repeated requestId does not get it'),
    },
  }),
  'tokens/list': read('journal', {
    description: 'List the tokens, oldest first, revoked ones too.',
    ...forAdmins,
    input: field.paging,
    output: { tokens: z.array(Token), next },
  }),
  'tokens/revoke': write('journal', {
    description: 'End a token for good, with its streams and waits.',
    ...forAdmins,
    input: { id: field.id.describe("The token's id") },
    output: { token: Token },
  }),
};
