import { z } from 'zod';

export type JsonSchema = z.core.JSONSchema.JSONSchema;

export interface FieldDescription {
  name: string;
  /** The JSON types that it takes; none means any. */
  types: string[];
  required: boolean;
  schema: JsonSchema;
}

export function jsonSchemaOf(schema: z.ZodType, io: 'input' | 'output'): JsonSchema {
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, { io, unrepresentable: 'any' });
  return rest;
}

const described = new WeakMap<z.ZodObject, FieldDescription[]>();

export function fieldsOf(input: z.ZodObject): FieldDescription[] {
  let fields = described.get(input);
  if (!fields) described.set(input, (fields = describeFields(input)));
  return fields;
}

function describeFields(input: z.ZodObject): FieldDescription[] {
  const { properties = {}, required = [] } = jsonSchemaOf(input, 'input');
  return Object.entries(properties).map(([name, property]) => {
    const schema = typeof property === 'boolean' ? {} : property;
    return { name, types: typesOf(schema), required: required.includes(name), schema };
  });
}

function typesOf(schema: JsonSchema): string[] {
  return schema.anyOf?.flatMap(typesOf) ?? [schema.type ?? []].flat();
}
