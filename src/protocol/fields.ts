import { z } from 'zod';
import { isFields } from './json.js';
import { LIMITS } from './limits.js';
import { DEFAULT_PROJECT } from './names.js';

const encoder = new TextEncoder();
const CONTROL_CHARACTER = /\p{Cc}/u;

export function nameUpTo(bytes: number): z.ZodString {
  return z
    .string()
    .min(1, 'must not be empty')
    .refine((text) => !CONTROL_CHARACTER.test(text), 'must not hold control characters')
    .refine(
      (text) => text.length * 3 <= bytes || encoder.encode(text).length <= bytes,
      `is over the limit of ${bytes} bytes`,
    );
}

export const name = nameUpTo(LIMITS.nameBytes);

export const agent = name.refine(
  (text) => !text.startsWith('@') && text.indexOf('@') !== text.length - 1,
  'must be `client` or `client@address`',
);

export const project = name.default(DEFAULT_PROJECT).describe("The repository's board");
export const id = name;
export const text = z.string().regex(/\S/, 'must not be empty');
export const note = text.max(
  LIMITS.noteCharacters,
  `is over the limit of ${LIMITS.noteCharacters} characters`,
);
export const commit = z.string().regex(/^[0-9a-f]{7,64}$/, "must be a commit's hash");
export const strings = z.array(z.string());
export const offset = z.int().min(0);

/** Any fault in an item counts as final, so that `check` can stop at the first. */
export function arrayOf<Item extends z.ZodType>(item: Item): z.ZodArray<Item> {
  return z.array(
    item.check(({ issues }) => {
      for (const issue of issues) Object.assign(issue, { continue: false });
    }),
  );
}

export function listOf<Item extends z.ZodType>(item: Item, limit: number): z.ZodArray<Item> {
  return arrayOf(item).max(limit, `is over the limit of ${limit} entries`);
}

export const paths = listOf(z.string(), LIMITS.pathsPerClaim).describe(
  'Folders, files or patterns (*, **, ?, {a,b}), relative to the repository root',
);

export const file = z.string().max(LIMITS.pathBytes);
export const someFiles = listOf(file, LIMITS.filesNamed);

export const waitSeconds = z.number().min(0).max(LIMITS.waitSeconds);
export const ttlSeconds = z
  .number()
  .positive()
  .max(LIMITS.leaseSeconds)
  .describe('How long the lease lasts unless it is renewed');

/** Not `z.record`, which would drop a key named `__proto__`. */
export const jsonObject = z
  .custom<Record<string, unknown>>(isFields, 'must be an object')
  .meta({ type: 'object' });

export const kinds = z
  .string()
  .regex(
    /^([^\s,*]+\*?|\*)(,([^\s,*]+\*?|\*))*$/,
    'must be a comma list such as claim.*,ticket.created',
  )
  .max(LIMITS.pathBytes)
  .describe('Event kinds to keep, such as claim.*,ticket.created');

export const pageSize = z.int().min(1).max(LIMITS.pageRows).default(100).describe('Rows in a page');

export const paging = {
  limit: pageSize,
  after: name.optional().describe('The `next` of the page before'),
};
