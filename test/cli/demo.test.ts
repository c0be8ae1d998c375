import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readHistory } from '../../src/cli/demo/history.js';
import { BoardcastClient } from '../../src/client/index.js';
import { LISTS } from '../../src/protocol/blackboard.js';
import { sharedServer, temporaryFolder } from '../support/server.js';
import { run } from './run.js';

const server = sharedServer();

function repositoryOf(...commits: [author: string, subject: string, files: string[]][]) {
  const folder = join(temporaryFolder(), `repo ${commits.length}`);
  const input = commits.flatMap(([author, subject, files], index) => [
    'commit refs/heads/main',
    `committer ${author} <nobody@example.com> ${1_700_000_000 + index} +0000`,
    `data ${Buffer.byteLength(subject)}\n${subject}`,
    ...files.map((file) => `M 644 inline ${JSON.stringify(file)}\ndata <<END\n${index}\nEND`),
  ]);
  execFileSync('git', ['init', '--quiet', '--initial-branch=main', folder]);
  execFileSync('git', ['-C', folder, 'fast-import', '--quiet'], {
    input: input.map((line) => `${line}\n`).join(''),
  });
  return folder;
}

async function play(cwd: string) {
  const { code, stdout, stderr } = await run(['demo', '--pace-ms', '0'], { ...server, cwd });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  const project = /boardcast watch --project (\S+)/.exec(stdout)?.[1];
  const client = new BoardcastClient({ url: server.url, project });
  const { blackboard } = await client.call('blackboard/get', {});
  const { tickets } = await client.call('tickets/list', {});

  expect(LISTS.filter((list) => blackboard[list].length === 0)).toEqual([]);
  expect(blackboard.peers.map(({ presence }) => presence)).toContain('departed');
  expect(new Set(tickets.map(({ status }) => status)).size).toBe(4);
  const abandoners = async () =>
    (await client.call('tickets/list', {})).tickets.flatMap(({ abandonedBy }) => abandonedBy ?? []);
  await expect.poll(abandoners).toEqual(['porter@demo']);
  return { client, blackboard, tickets };
}

test('a history with odd names, and huge and empty commits, fills the board', async () => {
  const huge = Array.from({ length: 1_500 }, (_, index) => `vendor/${index}.js`);
  const odd = ['a b/[id]*{x,y}.ts', 'line\nbreak', '..\\up', '-rf', 'ü.md'];
  const { client, blackboard, tickets } = await play(
    repositoryOf(
      ['one', 'Add the vendor folder', huge],
      ['@two', 'Patch a vendored file', ['vendor/0.js']],
      ['one', '', []],
      ['one', 'Add odd names', odd],
    ),
  );
  expect(blackboard.claims.flatMap(({ files }) => files).sort()).toEqual(
    odd.filter((file) => file !== '..\\up').sort(),
  );
  expect(tickets[1]).toMatchObject({
    assignee: 'two',
    status: 'done',
    dependsOn: [tickets[0]?.id],
  });
  const { landings } = await client.call('landings/list', {});
  expect(landings.map(({ state }) => state)).toEqual(['landed', 'landed', 'landed', 'queued']);
  expect(tickets[1].work.landedAs).toBe(landings[1].commit);
  const { reviews } = await client.call('reviews/list', {});
  expect(reviews.map(({ verdict }) => verdict)).toEqual([
    'approve',
    'approve',
    'approve',
    undefined,
  ]);
});

test('one author is enough, and a second run gets a project of its own', async () => {
  const folder = repositoryOf(['one', 'First', ['a']], ['one', 'Second', ['a']]);
  const [first, second] = [await play(folder), await play(folder)];
  expect([first.client.project, second.client.project]).toEqual(['demo-repo-2', 'demo-repo-2-2']);
});

test('a folder without a history is named', async () => {
  await expect(readHistory(temporaryFolder(), 5)).rejects.toThrow(
    /not a git repository.*demo PATH/,
  );
  await expect(readHistory(repositoryOf(), 5)).rejects.toThrow('has no commits to replay');
});
