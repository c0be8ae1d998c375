import { type Command, Option } from 'commander';
import { repositoryPath } from '../../git/worktree.js';
import { parseJson } from '../../protocol/check.js';
import { type FieldDescription, fieldsOf } from '../../protocol/describe.js';
import { invalid } from '../../protocol/errors.js';
import { type OperationName, OPERATIONS } from '../../protocol/operations/index.js';
import { valueFromText } from '../../protocol/query.js';
import { readTextFile } from '../text-file.js';

/** In any operation, fields of these names hold paths. A person gives them from the current folder. */
const PATH_FIELDS = new Set(['paths', 'files']);

/** What commander collects: `false` stands for `--no-FIELD`. */
type Typed = string | string[] | boolean;

export function addFields(command: Command, name: OperationName): void {
  for (const field of positionalsOf(name)) {
    const placeholder = `[${flagOf(field)}${isList(field) ? '...' : ''}]`;
    command.argument(placeholder, `The same as --${flagOf(field)}`);
  }
  for (const field of ownFields(name)) {
    if (field.name === 'project') continue;
    const required = field.required && field.name !== OPERATIONS[name].command.caller;
    command.option(`--${flagOf(field)}${placeholderOf(field)}`, helpOf({ ...field, required }));
    if (emptyValueOf(field) !== undefined) {
      command.addOption(new Option(`--no-${flagOf(field)}`).hideHelp());
    }
  }
}

export async function inputOf(
  command: Command,
  name: OperationName,
): Promise<Record<string, unknown>> {
  const given = command.optsWithGlobals<Record<string, Typed | undefined>>();
  for (const [index, field] of positionalsOf(name).entries()) {
    const typed = command.processedArgs[index] as string | string[] | undefined;
    if (typed === undefined || (Array.isArray(typed) && typed.length === 0)) continue;
    if (given[field.name] !== undefined) {
      throw invalid(field.name, `is given twice: as an argument, and as --${flagOf(field)}`);
    }
    given[field.name] = typed;
  }
  const input: Record<string, unknown> = {};
  for (const field of ownFields(name)) {
    const typed = given[field.name];
    if (typed !== undefined) input[field.name] = await valueOf(field, typed);
  }
  return input;
}

/** The connection supplies the agent, and the project unless the operation wants it spelt out. */
function ownFields(name: OperationName): FieldDescription[] {
  const rank = (field: FieldDescription): number => Number(field.name === 'requestId');
  return fieldsOf(OPERATIONS[name].input)
    .filter((field) => field.name !== 'agent' && (field.name !== 'project' || field.required))
    .sort((left, right) => rank(left) - rank(right));
}

function positionalsOf(name: OperationName): FieldDescription[] {
  const fields = ownFields(name);
  const wanted = [
    ...fields.filter((field) => field.required),
    ...fields.filter((field) => field.name === OPERATIONS[name].command.argument),
  ];
  const firstList = wanted.findIndex(isList);
  return firstList < 0 ? wanted : wanted.slice(0, firstList + 1);
}

async function valueOf(field: FieldDescription, typed: Typed): Promise<unknown> {
  if (typeof typed === 'boolean') return typed || emptyValueOf(field);
  if (takesJson(field)) {
    const values = await Promise.all([typed].flat().map((text) => jsonOf(text, field.name)));
    return isList(field) ? values.flat() : values[0];
  }
  if (Array.isArray(typed)) {
    if (!PATH_FIELDS.has(field.name)) return typed;
    return typed.map((path, index) => repositoryPath(path, `${field.name}[${index}]`));
  }
  if (field.types.includes('null') && typed === 'null') return null;
  if (field.types.includes('object') && typed.startsWith('{')) return parseJson(typed, field.name);
  return valueFromText(field.types, typed);
}

async function jsonOf(text: string, field: string): Promise<unknown> {
  const isFile = text === '-' || text.startsWith('@');
  return parseJson(isFile ? (await readTextFile(text.replace(/^@/, ''))).text : text, field);
}

function emptyValueOf(field: FieldDescription): unknown {
  if (field.types.includes('null')) return null;
  if (field.types.includes('boolean')) return false;
  return isList(field) ? [] : undefined;
}

function isList(field: FieldDescription): boolean {
  return field.types.includes('array');
}

function takesJson({ types, schema: { items } }: FieldDescription): boolean {
  if (typeof items === 'object' && !Array.isArray(items)) return items.type !== 'string';
  return types.every((type) => type === 'object');
}

function flagOf({ name }: FieldDescription): string {
  return name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

function placeholderOf(field: FieldDescription): string {
  if (field.types.join() === 'boolean') return '';
  return ` <${kindOf(field)}${isList(field) ? '...' : ''}>`;
}

function kindOf(field: FieldDescription): string {
  if (takesJson(field)) return 'json';
  if (PATH_FIELDS.has(field.name)) return 'path';
  return field.types.every((type) => type === 'number' || type === 'integer') ? 'number' : 'text';
}

function helpOf(field: FieldDescription): string {
  const { description = '', enum: choices, default: usual } = field.schema;
  const remarks = [
    field.required && 'required',
    choices?.map(String).join(' | '),
    takesJson(field) && 'JSON, @FILE or - for standard input',
    (typeof usual === 'string' || typeof usual === 'number') && `default: ${usual}`,
  ].filter(Boolean);
  const text = description.replace('the repository root', 'the current folder');
  return remarks.length > 0 ? `${text} (${remarks.join('; ')})`.trim() : text;
}
