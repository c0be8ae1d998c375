import { z } from 'zod';
import * as field from '../../protocol/fields.js';
import { LIMITS, TIMES } from '../../protocol/limits.js';
import { checkOnly, next, read, write } from '../../protocol/operations/define.js';

export const Mode = z.enum(['exclusive', 'shared']);
export type Mode = z.infer<typeof Mode>;

const hold = {
  id: z.string(),
  agent: z.string(),
  paths: field.strings,
  files: field.strings,
  locks: field.strings,
};

export const Claim = z.object({
  ...hold,
  mode: Mode,
  intent: z.string().optional(),
  fence: z.number(),
  ttlSeconds: z.number(),
  expiresAtMs: z.number(),
  ticket: z.string().optional(),
  unattended: z
    .boolean()
    .optional()
    .describe('Its agent has gone, and the board keeps it while its ticket is in review'),
});
export type Claim = z.infer<typeof Claim>;

export const Waiting = z.object({
  ...hold,
  position: z.number(),
  behind: field.strings.describe('The holders, and the ten nearest of those who wait ahead of it'),
});
export type Waiting = z.infer<typeof Waiting>;

/** A waiter in the brief form. The queue's order is that of the ids, oldest first. */
export const Queued = z.object({ ...hold, mode: Mode, createdAtMs: z.number().optional() });
export type Queued = z.infer<typeof Queued>;

/** A place in the queue, as it is stored. */
export type Waiter = Omit<Claim, 'fence' | 'ttlSeconds' | 'ticket'> & {
  createdAtMs?: number;
  toldOfTurn?: boolean;
};

const LITERAL_FILES = 'Files relative to the repository root; no character is a wildcard';

export const CLAIM_OPERATIONS = {
  'claims/acquire': write('journal', {
    description: 'Lease paths or named locks, so that other agents are refused them.',
    input: {
      paths: field.paths.default([]),
      files: field.paths.default([]).describe(LITERAL_FILES),
      locks: field
        .listOf(field.name, LIMITS.pathsPerClaim)
        .default([])
        .describe('Named locks, such as merge:main or port:3000'),
      intent: z.string().optional().describe('Why; shown to those who are refused'),
      mode: Mode.default('exclusive').describe('Shared claims admit one another'),
      ttlSeconds: field.ttlSeconds.default(TIMES.leaseSeconds),
      waitSeconds: field.waitSeconds.default(0).describe('Queue this long if it is held'),
    },
    output: { claim: Claim },
    tool: { core: true },
    command: { argument: 'paths' },
  }),
  'claims/renew': write('journal', {
    description: 'Start the leases of your claims afresh.',
    input: { claims: field.listOf(field.id, LIMITS.pathsPerClaim).describe('Claim ids') },
    output: { claims: z.array(Claim) },
  }),
  'claims/release': write('journal', {
    description: "Give up claims. Naming a ticket's claim gives the ticket back.",
    input: {
      claim: field.id.optional().describe("By default all yours but your tickets'"),
      force: z.boolean().optional().describe("Release another agent's claim, on the record"),
      ifHolder: field.agent.optional().describe('Refuse unless this agent still holds it'),
    },
    output: {
      released: z.array(z.string()),
      returned: z.string().optional().describe('The ticket that is to do again'),
      kept: z.string().optional().describe('The board keeps it while its ticket is in review'),
      remaining: z.number().optional().describe('Claims that did not fit in one transaction'),
    },
    tool: { core: true, unlisted: ['ifHolder'] },
    command: { argument: 'claim' },
  }),
  'claims/check': checkOnly('journal', {
    description: "Find which files fall under other agents' exclusive claims. Changes nothing.",
    input: {
      files: field.listOf(z.string(), LIMITS.filesPerCheck).describe(LITERAL_FILES),
      fence: z.int().optional().describe('Refuse unless this is the fence of a claim you hold'),
    },
    output: { blocked: z.array(z.object({ file: z.string(), claim: Claim })) },
    command: { failsAs: ({ blocked }) => (blocked.length > 0 ? 'claim_conflict' : undefined) },
  }),
  'claims/list': read('journal', {
    description: 'List the claims that are held, oldest first.',
    input: { holder: field.agent.optional().describe("Only this agent's"), ...field.paging },
    output: { claims: z.array(Claim), next },
  }),
};
