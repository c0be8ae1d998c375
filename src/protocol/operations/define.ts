import { z } from 'zod';
import * as field from '../fields.js';

export type Role = 'read' | 'write' | 'admin';

/** What it touches: its `project`, the whole server, or whichever projects its caller may see. */
export type Scope = 'project' | 'server' | 'visible';

export interface Operation<
  Input extends z.ZodObject = z.ZodObject,
  Output extends z.ZodObject = z.ZodObject,
> {
  description: string;
  /** The least role that may call it. `force: true` raises that to admin. */
  role: Role;
  scope: Scope;
  input: Input;
  output: Output;
}

type Strict<Shape extends z.ZodRawShape> = z.ZodObject<Shape, z.core.$strict>;

const readFields = { project: field.project };

const writeFields = {
  project: field.project,
  agent: field.agent.describe('Who acts: `client` or `client@address`'),
  requestId: field.name.optional().describe('Makes a retry safe: a repeat gets the first answer'),
};

interface Definition<Input, Output> {
  description: string;
  role?: Role;
  scope?: Scope;
  input: Input;
  output: Output;
}

type Define<Common extends z.ZodRawShape> = <
  Input extends z.ZodRawShape,
  Output extends z.ZodRawShape,
>(
  definition: Definition<Input, Output>,
) => Operation<Strict<Omit<Common, keyof Input> & Input>, z.ZodObject<Output>>;

function defineWith<Common extends z.ZodRawShape>(common: Common, usualRole: Role): Define<Common> {
  return (definition) => ({
    description: definition.description,
    role: definition.role ?? usualRole,
    scope: definition.scope ?? 'project',
    input: z.strictObject({ ...common, ...definition.input }),
    output: z.object(definition.output),
  });
}

export const read = defineWith(readFields, 'read');

/** A write that names no agent, since it makes no event. */
export const commit = defineWith(readFields, 'write');

export const write = defineWith(writeFields, 'write');

export const next = z.string().optional().describe('Pass it as `after` for the next page');
