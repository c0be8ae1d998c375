import type { z } from 'zod';
import { type FieldDescription, fieldsOf } from '../protocol/describe.js';
import { type Fields, isFields } from '../protocol/json.js';
import { valueFromText } from '../protocol/query.js';

/**
 * Reads arguments as a model meant them: a number in quotes, a list as JSON text or as its only
 * item, null for "not given". What still doesn't fit is left for the check to refuse by name.
 */
export function asMeant(schema: z.ZodObject, given: Fields): Fields {
  const entries = Object.entries(given).flatMap(([name, value]) => {
    const field = fieldsOf(schema).find((each) => each.name === name);
    if (value === null && !field?.types.includes('null')) return [];
    return [[name, field ? valueAsMeant(field, value) : value] as const];
  });
  return Object.fromEntries(entries);
}

function valueAsMeant({ name, types }: FieldDescription, value: unknown): unknown {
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
  const isMeant = ([name, value]: [string, unknown]): boolean =>
    value !== null || (name === 'value' && !item.ref);
  return Object.fromEntries(Object.entries(item).filter(isMeant));
}
