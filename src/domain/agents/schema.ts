import { z } from 'zod';
import * as field from '../../protocol/fields.js';
import { next, read } from '../../protocol/operations/define.js';

export const KnownAgent = z.object({
  id: z.string().describe('Its name'),
  tsMs: z.number().optional().describe('When it last wrote, to within five minutes'),
});
export type KnownAgent = z.infer<typeof KnownAgent>;

export const AGENT_OPERATIONS = {
  'agents/list': read('journal', {
    description: 'List the agents that have written to the project, also those that have gone.',
    input: { ...field.paging },
    output: { agents: z.array(KnownAgent), next },
    tool: false,
  }),
};
