import { z } from 'zod';
import * as field from '../fields.js';
import { LIMITS } from '../limits.js';
import { write } from './define.js';

const appEvent = z.strictObject({
  kind: field.name.regex(/^app\.[^\s,*]+$/, 'must be app.SOMETHING; all other kinds are reserved'),
  data: z.unknown().optional(),
  subject: z.string().optional(),
  summary: field.text.optional().describe('Makes the event a signal too'),
  to: z
    .union([field.agent, field.listOf(field.agent, LIMITS.pathsPerClaim)])
    .optional()
    .describe('The agents that the signal waits for'),
});

export const EVENT_OPERATIONS = {
  'events/append': write('journal', {
    description: 'Append events of your own to the log, all or none.',
    input: { events: z.array(appEvent).min(1).describe('Each with a kind that begins app.') },
    output: { offsets: z.array(z.number()) },
  }),
};
