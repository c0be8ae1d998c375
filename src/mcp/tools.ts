import type { Tool } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { jsonSchemaOf } from '../protocol/describe.js';
import * as field from '../protocol/fields.js';
import { LIMITS } from '../protocol/limits.js';
import { type OperationName, OPERATIONS } from '../protocol/operations/index.js';
import { forModels } from './arguments.js';

export interface ToolDefinition {
  name: string;
  operation: OperationName;
  description: string;
  input: z.ZodObject;
}

/** What an agent needs in a day's work. Attaching is the bridge's job, and deleting a person's. */
const OFFERED: OperationName[] = [
  'blackboard/get',
  'peers/announce',
  'peers/withdraw',
  'claims/acquire',
  'claims/renew',
  'claims/release',
  'claims/check',
  'claims/list',
  'tickets/list',
  'tickets/take',
  'tickets/create',
  'tickets/update',
  'reviews/request',
  'reviews/answer',
  'reviews/withdraw',
  'reviews/list',
  'handovers/publish',
  'handovers/take',
  'handovers/withdraw',
  'handovers/list',
  'messages/send',
  'messages/list',
  'graphs/register',
  'graphs/write',
  'graphs/list',
  'entities/list',
  'events/append',
  'events/list',
  'events/commit',
  'graph-events/list',
  'graph-events/commit',
];

/** Accepted, but of use only to programs, so not worth a model's attention. */
const UNLISTED_FIELDS = ['requestId', 'peer', 'consumer_id'];

const callerFields = {
  agent: field.agent.optional().describe('Your name, only if you were given one of your own'),
  project: field.name.optional().describe('Only for another repository'),
};

const pageSize = (rows: number): z.ZodType =>
  z.int().min(1).max(LIMITS.pageRows).default(rows).describe('At most this many rows');

const BOARD_INPUT = z.strictObject({
  ...callerFields,
  limit: pageSize(100),
  after: z.string().optional().describe('The `next` of the page before'),
});

const WAIT_INPUT = z.strictObject({
  ...callerFields,
  waitSeconds: field.waitSeconds.default(LIMITS.waitSeconds).describe('0 only looks'),
});

const WAIT_TOOL: ToolDefinition = {
  name: 'signals_wait',
  operation: 'inbox/take',
  description:
    'Wait for news addressed to you: a message, a review or verdict, a handover, a ticket, a queue. Answers at once if some is unread. Use it instead of polling.',
  input: WAIT_INPUT,
};

function toolFor(operation: OperationName): ToolDefinition {
  const { description, input } = OPERATIONS[operation];
  const { agent: _agent, project: _project, ...own }: z.ZodRawShape = input.shape;
  const paging = 'limit' in own && { limit: pageSize(20) };
  return {
    name: operation.replace('/', '_'),
    operation,
    description,
    input:
      operation === 'blackboard/get'
        ? BOARD_INPUT
        : z.strictObject({ ...own, ...paging, ...callerFields }),
  };
}

export const TOOLS: ReadonlyMap<string, ToolDefinition> = new Map(
  [...OFFERED.map(toolFor), WAIT_TOOL].map((tool) => [tool.name, tool]),
);

export const TOOL_LIST: Tool[] = [...TOOLS.values()].map((tool) => {
  const { properties = {}, required } = forModels(jsonSchemaOf(tool.input, 'input'));
  for (const name of UNLISTED_FIELDS) delete properties[name];
  return {
    name: tool.name,
    description: tool.description,
    inputSchema: { type: 'object', properties, required } as Tool['inputSchema'],
    annotations: { readOnlyHint: OPERATIONS[tool.operation].role === 'read', openWorldHint: false },
  };
});
