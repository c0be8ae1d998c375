// What each release's `init` wrote, as freeze-init.mjs keeps it.
import { execFileSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { parse as parseToml } from 'smol-toml';
import { expect, onTestFinished, test, vi } from 'vitest';
import { worktreeAt } from '../../src/git/worktree.js';
import { CLIENTS } from '../../src/install/clients/index.js';
import { planRemoval, planWiring } from '../../src/install/init/plan.js';
import { projectAt } from '../support/http.js';
import { sharedServer } from '../support/server.js';
import { overStdio } from './mcp-client.js';
import { read, workplace, write } from './workplace.js';

const server = sharedServer();
const RELEASED_CLIENTS = CLIENTS.filter(({ name }) => name !== 'copilot');
const RELEASES = readdirSync('test/fixtures/init');
const scenesOf = (release) => JSON.parse(read(join('test/fixtures/init', release)));

function place(root, files) {
  for (const [file, text] of Object.entries(files)) write(join(root, file), text, 0o755);
}

test.each(RELEASES)(
  'the files of %s stop an edit and a commit, and serve the tools',
  async (release) => {
    const { after } = scenesOf(release).everyClient;
    const board = projectAt(server);
    const work = await workplace(server.url, { BOARDCAST_PROJECT: board.project });
    const { root, start, commit } = work;
    place(root, after);
    await board.call('claims/acquire', { agent: 'bob', paths: ['lib'] });
    write(join(root, 'lib/a.ts'), 'changed\n');

    const edits = RELEASED_CLIENTS.filter(({ hooks }) =>
      after[hooks.file]?.includes('boardcast hook'),
    ).map(({ hooks, events, tools }) => {
      const name = Object.keys(events).find((each) => events[each] === 'before-tool');
      const [item] = JSON.parse(after[hooks.file]).hooks[name];
      const tool = { tool_name: tools.edit[0], tool_input: { file_path: 'lib/a.ts' } };
      const input = JSON.stringify({ hook_event_name: name, cwd: root, ...tool });
      return start(root, ['sh', '-c', (item.hooks?.[0] ?? item).command], { input }).ended;
    });
    expect(edits).not.toEqual([]);
    for (const { stdout, stderr } of await Promise.all([...edits, commit(root)])) {
      expect(stdout + stderr).toContain('held by bob');
    }
    const agent = await overStdio(work, root, JSON.parse(after['.mcp.json']).mcpServers.boardcast);
    expect(JSON.stringify(await agent.call('blackboard_get'))).toContain('"bob"');
  },
);

test.each(RELEASES)('init brings the files of %s to what it writes today', async (release) => {
  const { home, env } = await workplace('');
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());

  for (const [name, { before, after, flags }] of Object.entries(scenesOf(release))) {
    const client = RELEASED_CLIENTS.filter(({ server }) => after[server.file]);
    const [old, fresh] = [after, before].map((files, index) => {
      const root = join(home, name + index);
      execFileSync('git', ['init', '--quiet', '--template=', root]);
      place(root, files);
      return root;
    });
    const untouched = filesAt(fresh);
    const carryOut = (root, plan, options) => {
      for (const change of plan(worktreeAt(root), options).changes) change.make();
      return filesAt(root);
    };
    const given = { project: 'shop', url: /http\S+/.exec(flags)?.[0] };
    const strict = flags.includes('--strict') || undefined;
    const wanted = carryOut(fresh, planWiring, { client, strict, ...given });
    if (after['lefthook-local.yml']) {
      // The guard stays local, and joins the user's own file, which it used to hide.
      wanted['lefthook.toml'] = untouched['lefthook.toml'];
      wanted['lefthook-local.yaml'] = expect.stringMatching(/boardcast guard[^]*parallel: true/);
    }
    expect(carryOut(old, planWiring, { client }), name).toEqual(wanted);
    expect(carryOut(old, planRemoval, {}), name).toEqual(untouched);
  }
});

/** Without regard to the order of keys. */
function filesAt(root) {
  const parsers = { json: JSON.parse, toml: parseToml };
  const files = readdirSync(root, { recursive: true })
    .filter((file) => !/^\.git\/(?!hooks|boardcast\.json)/.test(file))
    .filter((file) => statSync(join(root, file)).isFile())
    .map((file) => [file, (parsers[file.split('.').at(-1)] ?? String)(read(join(root, file)))]);
  return Object.fromEntries(files);
}
