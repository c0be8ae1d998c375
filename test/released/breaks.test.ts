import { expect, test } from 'vitest';
import { z } from 'zod';
import { breaksOf } from './breaks.js';

const [text, count] = [z.string(), z.number()];
const a = (schema) => z.object({ a: schema });
const either = (...values) => z.enum(values);
const message = (event, data) => z.object({ event: z.literal(event), data });

test.each([
  ['input', a(text.optional()), z.object({}), 'x.a is gone'],
  ['input', a(text.optional()), a(text), 'x.a is now required'],
  ['input', a(text), a(text).extend({ b: text }), 'x.b is now required'],
  ['input', a(text), a(text).strict(), 'x has a tighter additionalProperties: false'],
  ['input', either('p', 'q'), either('p'), 'x can no longer be "q"'],
  ['input', text, either('p'), 'x can no longer be of type string'],
  ['input', count, z.int(), 'x can no longer be of type number'],
  ['input', text.nullable(), text, 'x can no longer be of type null'],
  ['input', z.unknown(), text, 'x can no longer be anything'],
  ['input', count.max(45), count.max(30), 'x has a tighter maximum: 30'],
  ['input', z.array(text), z.array(text.min(1)), 'x[] has a tighter minLength: 1'],
  ['input', text.regex(/^(p|q)$/), text.regex(/^p$/), 'x has a tighter pattern: "^p$"'],
  ['input', count.default(600), count.default(60), 'x no longer defaults to 600'],
  ['output', a(text), a(text.optional()), 'x.a may now be missing'],
  ['output', a(text), a(text.nullable()), 'x.a may now be of type null'],
  ['output', text, z.unknown(), 'x may now be anything'],
  ['output', z.record(text, a(text)), z.record(text, z.object({})), 'x.*.a is gone'],
] as const)('%s %#: a break is named', (direction, was, now, expected) => {
  expect(breaksBetween(was, now, direction)).toEqual([expected]);
});

test.each([
  ['input', a(text), a(text.optional()).extend({ b: text.optional() })],
  ['input', text.describe('Old words'), text.describe('New words')],
  ['input', z.int().max(45), count.max(60)],
  ['input', text, z.union([z.array(text), text])],
  ['input', either('p'), text],
  ['input', text.regex(/^p$/), text.regex(/^(p|q)$/)],
  ['output', a(text.optional()), a(text).extend({ b: text })],
  ['output', either('p'), either('q', 'p')],
  ['output', message('p', text), z.union([message('q', count), message('p', text)])],
] as const)('%s %#: growth is no break', (direction, was, now) => {
  expect(breaksBetween(was, now, direction)).toEqual([]);
});

test("a function's parameters run against its own direction", () => {
  const taking = (schema) => ({ type: 'function', takes: z.toJSONSchema(a(schema)) });
  const [optional, required] = [taking(text.optional()), taking(text)];
  expect(breaksOf(optional, required, 'output', 'f')).toEqual(['f(…).a is now required']);
  expect(breaksOf(optional, required, 'input', 'callback')).toEqual([]);
});

function breaksBetween(was, now, direction) {
  const [before, after] = [was, now].map((schema) => z.toJSONSchema(schema, { io: 'input' }));
  return breaksOf(before, after, direction, 'x');
}
