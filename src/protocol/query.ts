import type { z } from 'zod';
import { fieldsOf } from './describe.js';
import { invalid } from './errors.js';

const DECIMAL = /^-?\d+(\.\d+)?$/;

/**
 * Turns a query string into the input that the schema expects. A value that doesn't fit its type
 * stays text, so that the check refuses it by name.
 */
export function inputFromQuery(
  schema: z.ZodObject,
  query: URLSearchParams,
): Record<string, unknown> {
  const input = new Map<string, unknown>();
  for (const [name, text] of query) {
    if (input.has(name)) throw invalid(name, 'is given twice');
    const types = fieldsOf(schema).find((field) => field.name === name)?.types ?? [];
    input.set(name, valueFromText(types, text));
  }
  return Object.fromEntries(input);
}

export function valueFromText(types: readonly string[], text: string): unknown {
  const takesNumber = types.includes('number') || types.includes('integer');
  if (takesNumber && DECIMAL.test(text)) return Number(text);
  if (types.includes('boolean') && (text === 'true' || text === '1')) return true;
  if (types.includes('boolean') && (text === 'false' || text === '0')) return false;
  return text;
}
