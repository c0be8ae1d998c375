import { z } from 'zod';
import * as field from '../fields.js';
import { LIMITS } from '../limits.js';
import { Blackboard, Signal } from '../rows.js';
import { next, read, write } from './define.js';

const position = { epoch: z.string(), cursor: z.string() };

export const brief = z
  .boolean()
  .optional()
  .describe('Show the waiters as `queue`, without working out whom each is behind');

export const BOARD_OPERATIONS = {
  'blackboard/get': read('builder', {
    description: 'Read the whole board: who is here, who holds what, what waits for whom.',
    input: {
      brief,
      limit: field.pageSize
        .unwrap()
        .optional()
        .describe('Only so many rows, of all lists together'),
      after: z.string().optional().describe('With `limit`, the `next` of the page before'),
    },
    output: { ...position, version: z.number(), blackboard: Blackboard, next },
  }),
  'signals/list': read('monitor', {
    description: 'Read the news after a cursor, and wait for some if there is none.',
    input: {
      after: z.string().optional().describe('A cursor; by default from the oldest kept'),
      epoch: z.string().optional().describe('The epoch that came with the cursor'),
      for: field.agent.optional().describe('Only signals that wait for this agent'),
      waitSeconds: field.waitSeconds.default(0).describe('Wait this long for a first signal'),
      limit: field.pageSize.default(LIMITS.signalsPerProject),
    },
    output: { ...position, signals: z.array(Signal), next },
  }),
  'projects/list': read('gateway', {
    description: 'List the projects.',
    scope: 'visible',
    input: { ...field.paging, limit: field.pageSize.default(LIMITS.projects) },
    output: { projects: z.array(z.object({ id: z.string() })), next },
  }),
  'projects/remove': write('gateway', {
    description: 'Delete a project and all that it holds, for good.',
    role: 'admin',
    input: { project: field.name.describe('The project to delete') },
    output: {},
  }),
};
