// Finds what a released shape has lost. A shape is a JSON Schema, with two more keywords for
// functions: `takes`, their parameters as an object, and `gives`, their result.
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';

/** Whether users make the value, or are given it. A type that is only named may be either. */
type Direction = 'input' | 'output' | 'either';

const OPPOSITE = { input: 'output', output: 'input', either: 'either' } as const;
const FLOORS = ['minimum', 'exclusiveMinimum', 'minLength', 'minItems', 'minProperties'];
const CEILINGS = ['maximum', 'exclusiveMaximum', 'maxLength', 'maxItems', 'maxProperties'];
const OTHER_RULES = ['format', 'multipleOf', 'uniqueItems', 'not', 'allOf', 'if'];

/** One line for each thing that has gone or narrowed. Additions and descriptions make none. */
export function breaksOf(was, now, direction: Direction, path: string, above = []): string[] {
  // A type that refers to itself is being compared already.
  if (above.some((step) => step.was === was && step.now === now)) return [];
  const within = [...above, { was, now }];
  const [before, after] = [variantsOf(was), variantsOf(now)];

  const found = before.flatMap((variant) => {
    const attempts = after
      .filter((candidate) => covers(candidate, variant))
      .map((candidate) => variantBreaks(variant, candidate, direction, path, within));
    // The nearest is most likely the one that it has become.
    const nearest = attempts.sort((left, right) => left.length - right.length)[0];
    return nearest ?? [`${path} can no longer be ${nameOf(variant)}`];
  });

  if (direction === 'input' && 'default' in was && !isDeepStrictEqual(was.default, now.default)) {
    found.push(`${path} no longer defaults to ${JSON.stringify(was.default)}`);
  }
  // A reader ignores a value or a message that it doesn't know, but trips over a sudden null.
  if (direction === 'output' && before.every(({ type }) => type)) {
    const strangers = after.filter(({ type }) => !before.some((old) => isKind(type, old.type)));
    found.push(...strangers.map((variant) => `${path} may now be ${nameOf(variant)}`));
  }
  return found;
}

function variantsOf(shape) {
  const { anyOf, oneOf, enum: values, ...rest } = shape;
  const choices =
    anyOf ??
    oneOf ??
    values?.map((value) => ({ const: value })) ??
    (Array.isArray(shape.type) ? shape.type.map((type) => ({ type })) : undefined);
  if (choices) return choices.flatMap((choice) => variantsOf({ ...rest, ...choice }));
  if (!('const' in shape)) return [shape];
  return [{ ...shape, type: shape.const === null ? 'null' : typeof shape.const }];
}

const isKind = (type, kind) => type === kind || (type === 'integer' && kind === 'number');

function covers(now, was) {
  if ('const' in now) return now.const === was.const;
  return !now.type || isKind(was.type, now.type);
}

function nameOf(variant) {
  if ('const' in variant) return JSON.stringify(variant.const);
  return variant.type ? `of type ${variant.type}` : 'anything';
}

function variantBreaks(was, now, direction, path, above) {
  if (!now.type) return [];
  const found = direction === 'input' ? tightenings(was, now).map((it) => `${path} ${it}`) : [];
  const descend = (old, current, step, way = direction) =>
    found.push(...breaksOf(old, current ?? {}, way, path + step, above));

  for (const [name, old] of Object.entries(was.properties ?? {})) {
    if (now.properties?.[name]) descend(old, now.properties[name], `.${name}`);
    else found.push(`${path}.${name} is gone`);
  }
  const onlyIn = (shape, other) =>
    (shape.required ?? []).filter((name) => !other.required?.includes(name));
  if (direction === 'input') {
    found.push(...onlyIn(now, was).map((name) => `${path}.${name} is now required`));
  } else if (direction === 'output') {
    const optional = onlyIn(was, now).filter((name) => now.properties?.[name]);
    found.push(...optional.map((name) => `${path}.${name} may now be missing`));
  }

  if (was.items) descend(was.items, now.items, '[]');
  if (typeof was.additionalProperties === 'object') {
    descend(was.additionalProperties, now.additionalProperties || {}, '.*');
  }
  if (was.takes) descend(was.takes, now.takes, '(…)', OPPOSITE[direction]);
  if (was.gives) descend(was.gives, now.gives, '()');
  return found;
}

function tightenings(was, now) {
  const isTighter = (key) =>
    (FLOORS.includes(key) && now[key] > (was[key] ?? -Infinity)) ||
    (CEILINGS.includes(key) && now[key] < (was[key] ?? Infinity)) ||
    (OTHER_RULES.includes(key) && !isDeepStrictEqual(now[key], was[key])) ||
    (key === 'additionalProperties' && now[key] === false && was[key] !== false) ||
    (key === 'pattern' && refusesMore(was.pattern, now.pattern));
  return Object.keys(now)
    .filter(isTighter)
    .map((key) => `has a tighter ${key}: ${JSON.stringify(now[key])}`);
}

/** Tried on samples, so that a pattern may widen. */
function refusesMore(was = '', now) {
  if (was === now) return false;
  const samples = fc.sample(fc.stringMatching(new RegExp(was)), { seed: 1, numRuns: 1_000 });
  return samples.some((text) => !new RegExp(now).test(text));
}
