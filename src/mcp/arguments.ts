// Fits tools' inputs to models: the schemas that they are shown, and the arguments that they send.
import type { z } from 'zod';
import { type FieldDescription, fieldsOf, type JsonSchema } from '../protocol/describe.js';
import { type Fields, isFields } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import { valueFromText } from '../protocol/query.js';

/**
 * Reads arguments as a model meant them: a number in quotes, a list as JSON text or as its only
 * item, null for "not given". What still doesn't fit is left for the check to refuse by name.
 */
export function coerceArguments(schema: z.ZodObject, given: Fields): Fields {
  const entries = Object.entries(given).flatMap(([name, value]) => {
    const field = fieldsOf(schema).find((each) => each.name === name);
    if (value === null && !field?.types.includes('null')) return [];
    return [[name, field ? coerceValue(field, value) : value] as const];
  });
  return Object.fromEntries(entries);
}

function coerceValue({ name, types }: FieldDescription, value: unknown): unknown {
  if (types.includes('array')) return [structureIn(value) ?? value].flat().map(withoutNulls);
  if (name === 'kinds' && Array.isArray(value)) return value.join(',');
  if (typeof value === 'number' && types.join() === 'string') return String(value);
  if (typeof value !== 'string') return value;
  return (types.includes('object') && structureIn(value)) || valueFromText(types, value);
}

/** `[id].ts` and `{a,b}` begin like JSON, and are paths. */
function structureIn(value: unknown): object | undefined {
  if (typeof value !== 'string' || !/^\s*(\[\s*["{\]]|\{\s*["}])/.test(value)) return undefined;
  try {
    return JSON.parse(value) as object;
  } catch {
    return undefined;
  }
}

/** In an event or a fact. A fact's `value` may really be null, unless it has a `ref` instead. */
function withoutNulls(item: unknown): unknown {
  if (!isFields(item)) return item;
  const isKept = ([name, value]: [string, unknown]): boolean =>
    value !== null || (name === 'value' && !item.ref);
  return Object.fromEntries(Object.entries(item).filter(isKept));
}

const DROPPED_BOUNDS = ['minLength', 'maxLength', 'maxItems', 'pattern'];
const ANY_TYPE = ['string', 'number', 'boolean', 'object'];

/**
 * A schema as every model's API takes it: each value has one type, or a choice of such. Bounds that
 * no model comes near are dropped, since they cost tokens and the server holds them anyway.
 */
export function forModels(schema: JsonSchema): JsonSchema {
  const isNoise = ([key, value]: [string, unknown]): boolean =>
    DROPPED_BOUNDS.includes(key) ||
    (key === 'default' && Array.isArray(value)) ||
    (typeof value === 'number' && Math.abs(value) >= LIMITS.pageRows);
  const kept: JsonSchema = Object.fromEntries(
    Object.entries(schema).filter((entry) => !isNoise(entry)),
  );
  const { type, anyOf, items, properties, ...rest } = kept;
  if (anyOf) return { ...rest, anyOf: anyOf.map(forModels) };
  if (typeof type !== 'string') {
    return { ...rest, anyOf: (type ?? ANY_TYPE).map((one) => ({ type: one }) as JsonSchema) };
  }
  const fields = Object.entries(properties ?? {}).map(
    ([name, field]) => [name, forModels(field as JsonSchema)] as const,
  );
  return {
    type,
    ...rest,
    ...(items && { items: forModels(items as JsonSchema) }),
    ...(properties && { properties: Object.fromEntries(fields) }),
  };
}
