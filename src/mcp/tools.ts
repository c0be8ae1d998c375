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

/** What `init` wires. Some clients send every tool with every request, so these are kept few. */
const CORE: OperationName[] = [
  'blackboard/get',
  'claims/acquire',
  'claims/release',
  'tickets/list',
  'tickets/take',
  'tickets/create',
  'tickets/update',
  'reviews/request',
  'reviews/answer',
  'handovers/publish',
  'handovers/take',
  'handovers/list',
  'messages/send',
  'messages/list',
  'inbox/take',
];

/** These can replace or delete what others wrote, as can any that takes `force`. */
const OVERWRITING: OperationName[] = ['tickets/update', 'graphs/write'];

/** Accepted, but of use only to programs, so not worth a model's attention. */
const UNLISTED_FIELDS = [
  'requestId',
  'lease',
  'person',
  'ifAssignee',
  'ifHolder',
  'peer',
  'consumer_id',
];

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
    'Wait for news addressed to you: a message, a review or verdict, a handover, a ticket, a queue. Answers at once if some is unread.',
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

export const TOOLSET_NAMES = ['all', 'core'] as const;

export interface Toolset {
  tools: ReadonlyMap<string, ToolDefinition>;
  list: Tool[];
}

export function toolset(name: (typeof TOOLSET_NAMES)[number]): Toolset {
  const every = [...OFFERED.map(toolFor), WAIT_TOOL];
  const listed = name === 'all' ? every : every.filter(isCore).map(forOneRepository);
  const tools = new Map(listed.map((tool) => [tool.name, tool]));
  return { tools, list: listed.map(describe) };
}

function isCore({ operation }: ToolDefinition): boolean {
  return CORE.includes(operation);
}

/** Without what reaches other projects and others' work, or sets a lease that the bridge renews. */
function forOneRepository(tool: ToolDefinition): ToolDefinition {
  const {
    project: _project,
    force: _force,
    ttlSeconds: _ttl,
    ...fields
  }: z.ZodRawShape = tool.input.shape;
  return { ...tool, input: z.strictObject({ ...fields, agent: field.agent.optional() }) };
}

function describe({ name, operation, description, input }: ToolDefinition): Tool {
  const { properties = {}, required } = forModels(jsonSchemaOf(input, 'input'));
  for (const unlisted of UNLISTED_FIELDS) delete properties[unlisted];
  return {
    name,
    description,
    inputSchema: { type: 'object', properties, required } as Tool['inputSchema'],
    annotations: {
      readOnlyHint: OPERATIONS[operation].role === 'read',
      destructiveHint: OVERWRITING.includes(operation) || 'force' in input.shape,
      openWorldHint: false,
    },
  };
}
