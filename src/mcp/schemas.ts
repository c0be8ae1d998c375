import type { JsonSchema } from '../protocol/describe.js';
import { LIMITS } from '../protocol/limits.js';

const FAR_BOUNDS = ['minLength', 'maxLength', 'maxItems', 'pattern'];
const ANY_TYPE = ['string', 'number', 'boolean', 'object'];

/**
 * A schema as every model's API takes it: each value has one type, or a choice of such. Bounds that
 * no model comes near are dropped, since they cost tokens and the server holds them anyway.
 */
export function forModels(schema: JsonSchema): JsonSchema {
  const isNoise = ([key, value]: [string, unknown]): boolean =>
    FAR_BOUNDS.includes(key) ||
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
