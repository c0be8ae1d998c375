import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { describe, expect, test } from 'vitest';
import { repositoryPath } from '../../src/git/worktree.js';
import { addOperationCommands } from '../../src/cli/operations/commands.js';
import { addFields, inputOf } from '../../src/cli/operations/fields.js';
import { OPERATION_NAMES } from '../../src/protocol/operations/index.js';
import { temporaryFolder } from '../support/server.js';

test('every operation is a command', () => {
  const program = new Command();
  addOperationCommands(program);
  const names = program.commands.flatMap((noun) =>
    noun.commands.map((verb) => `${noun.name()}/${verb.name()}`),
  );
  expect(names.sort()).toEqual([...OPERATION_NAMES].sort());
});

describe('flags and arguments', () => {
  async function parse(name, line: string) {
    const command = new Command().exitOverride();
    addFields(command, name);
    return inputOf(command.parse(line.split(' '), { from: 'user' }), name);
  }

  test.each([
    ['claims/acquire', 'a b --ttl-seconds 60', { paths: ['a', 'b'], ttlSeconds: 60 }],
    ['claims/acquire', '--paths a --paths b c --intent 7', { paths: ['a', 'b', 'c'], intent: '7' }],
    ['reviews/answer', 'r1 approve', { review: 'r1', verdict: 'approve' }],
    ['tickets/list', '--no-ready', { ready: false }],
    ['tickets/update', '--force t1 --no-paths', { ticket: 't1', force: true, paths: [] }],
    ['tickets/update', 't1 --no-assignee', { ticket: 't1', assignee: null }],
    ['tickets/update', 't1 --progress 0.5', { ticket: 't1', progress: 0.5 }],
    ['tickets/create', '42 --fields {"a":1}', { title: '42', fields: { a: 1 } }],
    ['events/append', '{"kind":"a"} [{"kind":"b"}]', { events: [{ kind: 'a' }, { kind: 'b' }] }],
    ['projects/remove', 'old', { project: 'old' }],
  ])('%s %s', async (name, line, input) => {
    expect(await parse(name, line)).toEqual(input);
  });

  test('a field given both ways is refused', async () => {
    await expect(parse('tickets/create', 'a --title b')).rejects.toThrow('title: is given twice');
  });
});

test('paths become relative to the repository, through a link to it too', () => {
  const folder = temporaryFolder();
  const root = join(folder, 'repo');
  mkdirSync(join(root, 'lib'), { recursive: true });
  writeFileSync(join(root, '.git'), 'gitdir: elsewhere');
  symlinkSync(root, join(folder, 'link'));
  const convert = (path: string) => repositoryPath(path, 'paths', join(root, 'lib'));

  expect(['a.ts', '.', '..', '..\\docs', '**/*.ts', '{a,../b}', '..x'].map(convert)).toEqual([
    'lib/a.ts',
    'lib',
    '.',
    'docs',
    'lib/**/*.ts',
    'lib/{a,../b}',
    'lib/..x',
  ]);
  expect(convert(join(root, 'src/new.ts'))).toBe('src/new.ts');
  expect(convert(join(folder, 'link/lib/new.ts'))).toBe('lib/new.ts');
  expect(() => convert('../../other')).toThrow('is outside the repository');
  expect(() => convert('')).toThrow('is empty');
});
