import { z } from 'zod';
import * as field from '../fields.js';

export type Role = 'read' | 'write' | 'admin';

/** What it touches: its `project`, the whole server, or whichever projects its caller may see. */
export type Scope = 'project' | 'server' | 'visible';

/** The actor that answers it. The gateway answers those that need two others. */
export type Owner = 'board' | 'journal' | 'monitor' | 'builder' | 'gateway';

/**
 * A `read` is a GET. A `check` changes nothing either, but names an agent and has a body. A `commit`
 * is a `write` that names no agent, since it makes no event.
 */
export type Kind = 'read' | 'check' | 'write' | 'commit';

export interface Operation<
  Input extends z.ZodObject = z.ZodObject,
  Output extends z.ZodObject = z.ZodObject,
  OwnedBy extends Owner = Owner,
  OfKind extends Kind = Kind,
> {
  description: string;
  owner: OwnedBy;
  kind: OfKind;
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

type Define<Common extends z.ZodRawShape, OfKind extends Kind> = <
  OwnedBy extends Owner,
  Input extends z.ZodRawShape,
  Output extends z.ZodRawShape,
>(
  owner: OwnedBy,
  definition: Definition<Input, Output>,
) => Operation<Strict<Omit<Common, keyof Input> & Input>, z.ZodObject<Output>, OwnedBy, OfKind>;

function defineWith<Common extends z.ZodRawShape, OfKind extends Kind>(
  kind: OfKind,
  common: Common,
  usualRole: Role,
): Define<Common, OfKind> {
  return (owner, definition) => ({
    description: definition.description,
    owner,
    kind,
    role: definition.role ?? usualRole,
    scope: definition.scope ?? 'project',
    input: z.strictObject({ ...common, ...definition.input }),
    output: z.object(definition.output),
  });
}

export const read = defineWith('read', readFields, 'read');
export const checkOnly = defineWith('check', writeFields, 'read');
export const write = defineWith('write', writeFields, 'write');
export const commit = defineWith('commit', readFields, 'write');

export const next = z.string().optional().describe('Pass it as `after` for the next page');

export const unknownNames = z
  .array(z.string())
  .optional()
  .describe('Names that no agent here has had yet. Check their spelling');
