import type { Tool } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { jsonSchemaOf } from '../protocol/describe.js';
import * as field from '../protocol/fields.js';
import type { ToolFacts } from '../protocol/operations/define.js';
import { OPERATION_NAMES, type OperationName, OPERATIONS } from '../protocol/operations/index.js';
import { forModels } from './arguments.js';

export interface ToolDefinition extends Omit<ToolFacts, 'input'> {
  name: string;
  operation: OperationName;
  description: string;
  input: z.ZodObject;
}

const callerFields = {
  agent: field.agent.optional().describe('Your name, only if you were given one of your own'),
  project: field.name.optional().describe('Only for another repository'),
};

const smallPage = field.pageSize.unwrap().default(20).describe('At most this many rows');

function toolsFor(operation: OperationName): ToolDefinition[] {
  const { description, input, tool } = OPERATIONS[operation];
  if (!tool) return [];
  const usual = { ...input.shape, ...('limit' in input.shape && { limit: smallPage }) };
  const { agent: _agent, project: _project, ...own }: z.ZodRawShape = tool.input ?? usual;
  const name = operation.replace('/', '_');
  return [
    { name, description, ...tool, operation, input: z.strictObject({ ...own, ...callerFields }) },
  ];
}

export const TOOLSET_NAMES = ['all', 'core'] as const;

export interface Toolset {
  tools: ReadonlyMap<string, ToolDefinition>;
  list: Tool[];
}

export function toolset(name: (typeof TOOLSET_NAMES)[number]): Toolset {
  const every = OPERATION_NAMES.flatMap(toolsFor);
  const listed = name === 'all' ? every : every.filter(({ core }) => core).map(forOneRepository);
  const tools = new Map(listed.map((tool) => [tool.name, tool]));
  return { tools, list: listed.map(describe) };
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

function describe(tool: ToolDefinition): Tool {
  const { name, operation, description, input, unlisted = [], overwrites = false } = tool;
  const { properties = {}, required } = forModels(jsonSchemaOf(input, 'input'));
  for (const hidden of ['requestId', ...unlisted]) delete properties[hidden];
  return {
    name,
    description,
    inputSchema: { type: 'object', properties, required } as Tool['inputSchema'],
    annotations: {
      readOnlyHint: OPERATIONS[operation].role === 'read',
      destructiveHint: overwrites || 'force' in input.shape,
      openWorldHint: false,
    },
  };
}
