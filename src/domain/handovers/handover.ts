// Apart from the operations, since tickets and handovers each answer with the other's row.
import { z } from 'zod';
import * as field from '../../protocol/fields.js';
import { Claim } from '../claims/schema.js';

export const OpenHandover = z.object({
  id: z.string(),
  agent: z.string(),
  to: z.string().optional(),
  ticket: z.string().optional(),
  createdAtMs: z.number().optional(),
  dead: z
    .enum(['removed', 'done', 'reassigned'])
    .optional()
    .describe('What has become of its ticket, if that leaves nothing to take over'),
});
export type OpenHandover = z.infer<typeof OpenHandover>;

export const Handover = OpenHandover.extend({
  note: z.string(),
  claims: field.strings,
  held: z
    .array(Claim.omit({ agent: true, fence: true, expiresAtMs: true, ticket: true }))
    .optional()
    .describe("Its claims other than the ticket's, for a taker who comes after they have ended"),
  state: z.enum(['open', 'taken', 'withdrawn']),
  takenBy: z.string().optional(),
});
export type Handover = z.infer<typeof Handover>;
