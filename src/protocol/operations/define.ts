import { z } from 'zod';
import type { BoardcastError, ErrorCode } from '../errors.js';
import * as field from '../fields.js';
import type { Fields } from '../json.js';
import type { Kind } from '../routes.js';

export type Role = 'read' | 'write' | 'admin';

/** What it touches: its `project`, the whole server, or whichever projects its caller may see. */
export type Scope = 'project' | 'server' | 'visible';

/** The actor that answers it. The gateway answers those that need two others. */
export type Owner = 'board' | 'journal' | 'monitor' | 'builder' | 'gateway';

/** How models see an operation. Its tool is named NOUN_VERB, and has its description and input. */
export interface ToolFacts<Field = string> {
  /** Among the tools that `init` wires. Some clients send all with every request, so keep them few. */
  core?: true;
  /** It can replace or delete what others wrote. Any that takes `force` counts as such. */
  overwrites?: true;
  /** Accepted, but of use only to programs, so not worth a model's attention. */
  unlisted?: Field[];
  name?: string;
  description?: string;
  input?: z.ZodRawShape;
  /** Fields to fill in where the model left them out. A read has no other way to know its caller. */
  defaults?(input: Fields, agent: string | undefined): Fields;
  /** What to do after a refusal, where the usual advice for its code doesn't fit. */
  advice?(refusal: BoardcastError): string | undefined;
}

/** How `boardcast NOUN VERB` differs from the usual: a flag for each field, and the answer shown. */
export interface CommandFacts<Field = string, Answer = Fields> {
  /** Every required field may be given by position. This optional one may follow them. */
  argument?: Field;
  /** A read names no agent. This field of one is the caller's name, unless it is given. */
  caller?: Field;
  /** For an answer that means no: the refusal whose exit code the command takes. */
  failsAs?(answer: Answer): ErrorCode | undefined;
}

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
  tool: ToolFacts | false;
  command: CommandFacts;
}

type Strict<Shape extends z.ZodRawShape> = z.ZodObject<Shape, z.core.$strict>;

const readFields = { project: field.project };

const writeFields = {
  project: field.project,
  agent: field.agent.describe('Who acts: `client` or `client@address`'),
  requestId: field.name.optional().describe('Makes a retry safe: a repeat gets the first answer'),
};

interface Definition<Input extends z.ZodRawShape, Output extends z.ZodRawShape> {
  description: string;
  role?: Role;
  scope?: Scope;
  input: Input;
  output: Output;
  /** With false, models are not offered it. Nor are they any that needs the role admin. */
  tool?: ToolFacts<NoInfer<keyof Input & string>> | false;
  command?: CommandFacts<NoInfer<keyof Input & string>, NoInfer<z.output<z.ZodObject<Output>>>>;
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
    tool: definition.role !== 'admin' && (definition.tool ?? {}),
    command: (definition.command ?? {}) as CommandFacts,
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
