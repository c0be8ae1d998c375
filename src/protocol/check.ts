import type { z } from 'zod';
import { BoardcastError, invalid, messageOf } from './errors.js';
import { LIMITS } from './limits.js';

type FieldPath = readonly PropertyKey[];

const FEW_VALUES = 1_000;

export function parseJson(text: string, what: string): unknown {
  try {
    return JSON.parse(text.startsWith('\uFEFF') ? text.slice(1) : text);
  } catch (error) {
    throw invalid(what, `is not JSON (${messageOf(error)})`);
  }
}

/** Returns the input as the schema reads it, or refuses it by naming the first field at fault. */
export function check<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  // Zod makes an issue of every fault, which for a megabyte of them takes seconds.
  const abortEarly = checkStorable(input, []) > FEW_VALUES;
  // Zod would add `async` to a copy, and in Node 20 each such copy has a hidden class of its own.
  const context = { reportInput: true, abortEarly, async: false };
  const result = schema.safeParse(input, context);
  if (result.success) return result.data;
  throw refusalFor(result.error.issues);
}

function refusalFor(issues: z.core.$ZodIssue[]): BoardcastError {
  // A misspelt field is also a missing one, and the misspelling is the more useful to hear of.
  const issue = issues.find(({ code }) => code === 'unrecognized_keys') ?? issues[0];
  if (!issue) return new BoardcastError('invalid', 'the input is invalid');
  if (issue.code === 'unrecognized_keys') {
    return invalid(nameOf([...issue.path, issue.keys[0] ?? '']), 'is not a known field');
  }
  const isMissing = issue.input === undefined && issue.code !== 'custom';
  return invalid(nameOf(issue.path), isMissing ? 'is required' : issue.message);
}

/**
 * Whatever is accepted must come back unchanged from the store and in either encoding. Returns how
 * many values it holds.
 */
function checkStorable(value: unknown, path: PropertyKey[]): number {
  let count = 1;
  if (typeof value === 'string') {
    if (!value.isWellFormed()) throw invalid(nameOf(path), 'holds half of a surrogate pair');
  } else if (typeof value === 'number') {
    if (!Number.isFinite(value)) throw invalid(nameOf(path), 'is not a finite number');
  } else if (typeof value === 'object' && value !== null) {
    if (path.length >= LIMITS.nestingLevels) {
      throw invalid(nameOf(path), `is nested past the limit of ${LIMITS.nestingLevels} levels`);
    }
    // No iterators, and no lists of keys: a body may hold a third of a million values.
    const depth = path.push(0) - 1;
    if (Array.isArray(value)) {
      for (let index = 0; index < value.length; index++) {
        path[depth] = index;
        count += checkStorable(value[index], path);
      }
    } else {
      for (const key in value) {
        path[depth] = key;
        if (!key.isWellFormed()) checkStorable(key, path);
        count += checkStorable((value as Record<string, unknown>)[key], path);
      }
    }
    path.pop();
  }
  return count;
}

function nameOf(path: FieldPath): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`));
  return steps.join('').replace(/^\./, '') || 'input';
}

export function wholeOption(name: string, value: unknown, least: number, most: number): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most) {
    return value;
  }
  throw invalid(name, `must be a whole number from ${least} to ${most}`);
}
