import fc from 'fast-check';
import { parse as parseJson } from 'jsonc-parser';
import { parse as parseToml } from 'smol-toml';
import { expect, test } from 'vitest';
import { CLIENTS, clientNamed } from '../../src/install/clients/index.js';
import { hookManagerAt } from '../../src/install/init/hook-managers.js';
import { hooksWiring, serverWiring, settingEdit } from '../../src/install/init/wiring.js';
import { toolset } from '../../src/mcp/tools.js';
import { temporaryFolder } from '../support/server.js';
import { write } from './workplace.js';

const [mcp, codex] = ['claude', 'codex'].map((name) => serverWiring(clientNamed(name)));
const hooks = hooksWiring(clientNamed('claude'));
const HOOK = 'command -v boardcast >/dev/null || exit 0; exec boardcast hook';
const ON_PATH = ['boardcast'];
const BY_PATH = ['/my tools/node', '/my tools/dist/boardcast.cjs'];

test('each client gets the entry that its documentation describes', () => {
  const entryOf = (name) =>
    JSON.parse(serverWiring(clientNamed(name)).add('', ON_PATH)).mcpServers.boardcast;
  const stdio = { command: 'boardcast', args: ['mcp', '--tools', 'core'] };
  expect(entryOf('claude')).toEqual(stdio);
  expect(entryOf('gemini')).toMatchObject({
    ...stdio,
    env: { BOARDCAST_TOKEN: '$BOARDCAST_TOKEN' },
  });
  expect(entryOf('cursor')).toMatchObject({
    type: 'stdio',
    args: ['mcp', '--cwd', '${workspaceFolder}', '--tools', 'core'],
    env: { BOARDCAST_TOKEN: '${env:BOARDCAST_TOKEN}' },
  });
  expect(parseToml(codex.add('', ON_PATH)).mcp_servers.boardcast).toEqual({
    ...stdio,
    env_vars: expect.arrayContaining(['BOARDCAST_TOKEN']),
  });
  const [{ matcher, hooks: handlers }] = JSON.parse(hooks.add('', ON_PATH)).hooks.PreToolUse;
  expect(handlers).toEqual([{ type: 'command', command: HOOK }]);
  expect(['Edit', 'Write', 'TodoWrite', 'Read'].filter((tool) => tool.match(matcher))).toEqual([
    'Edit',
    'Write',
  ]);
});

test.each(CLIENTS)('the wiring of $name is found, settles, and comes out whole', (client) => {
  for (const wiring of [serverWiring(client, true), hooksWiring(client)]) {
    const wired = wiring.add('', BY_PATH);
    expect([wiring.launcherIn(wired), wiring.add(wired, BY_PATH), wiring.remove(wired)]).toEqual([
      BY_PATH,
      wired,
      '',
    ]);
  }
});

test("Cursor's files have what it needs to start, and to follow up more than five times", () => {
  const cursor = clientNamed('cursor');
  const approval = settingEdit(cursor.approvals[0]);
  const wired = approval.add('');
  expect(JSON.parse(wired)).toEqual({ permissions: { allow: ['Mcp(boardcast:*)'], deny: [] } });
  expect(approval.remove(wired)).toBe('');
  const theirs = '{"permissions": {"deny": ["Shell(rm)"], "allow": ["Shell(ls)"]}}';
  expect(approval.remove(approval.add(theirs))).toBe(theirs);
  const { stop } = JSON.parse(hooksWiring(cursor).add('', ON_PATH)).hooks;
  expect(stop).toMatchObject([{ loop_limit: null }]);
});

test("the first release's hooks are upgraded, and a user's own matcher is kept", () => {
  const withMatcher = (matcher) => {
    const group = { matcher, hooks: [{ type: 'command', command: 'boardcast hook --strict' }] };
    return JSON.parse(hooks.add(JSON.stringify({ hooks: { PreToolUse: [group] } }), ON_PATH)).hooks;
  };
  expect(withMatcher('^(Edit|MultiEdit|Write|NotebookEdit|mcp__boardcast__.*)$')).toMatchObject({
    PreToolUse: [{ matcher: expect.stringContaining('|Bash|') }],
    Stop: [
      { hooks: [{ command: `${HOOK} --strict` }] },
      { hooks: [{ command: `${HOOK} --strict --wake`, asyncRewake: true }] },
    ],
  });
  expect(withMatcher('Edit|Write|mcp__.*').PreToolUse.map(({ matcher }) => matcher)).toEqual([
    'Edit|Write|mcp__.*',
    '^(Bash)$',
  ]);
});

test.each([
  ['lefthook.yml', 'pre-push:\n  commands: {}\n', /^pre-commit:\n {2}commands:\n {4}boardcast:/m],
  [
    'lefthook.yml',
    'pre-commit:\r\n    jobs:\r\n    - run: x\r\n',
    /^ {4}commands:\r\n {6}boardcast:/m,
  ],
  [
    '.lefthook.yaml',
    'pre-commit: # ours\n  commands:\n    lint:\n      run: x',
    /^ {4}boardcast:/m,
  ],
  ['.pre-commit-config.yaml', 'repos:\n-   repo: meta\n', /^- repo: local/m],
  ['.pre-commit-config.yaml', 'repos:\n  - repo: meta\n', /^(?![^]*stages)/],
  ['.pre-commit-config.yaml', 'default_stages: [push]\nrepos:\n', /stages:\s+- commit\n/],
  ['lefthook.toml', '[pre-commit.commands.lint]\nrun = "x"\n', /^\[pre-commit.commands.boardcast/m],
  ['lefthook.json', '{"pre-commit": {"parallel": true}}', /"commands": \{\s*"boardcast"/],
  [
    'lefthook.yml',
    'x: |\n  pre-commit:\n"pre-commit":\n  # Ours\n   skip: true\n',
    /^ {3}commands:/m,
  ],
  [
    'package.json',
    '{"simple-git-hooks": {"pre-commit": "a; b"}}',
    /guard; fi' \|\| exit \$\?; a; b/,
  ],
])('the guard goes into %s, and comes out again', (file, text, expected) => {
  const root = temporaryFolder();
  write(`${root}/${file}`, text);
  const { edit } = hookManagerAt(root);
  const wired = edit.add(text, ON_PATH);
  expect(wired).toMatch(expected);
  expect([edit.add(wired, ON_PATH), edit.remove(wired)]).toEqual([wired, text]);
});

test.each([
  'pre-commit: {commands: {lint: {run: x}}}\n',
  'usual: &usual\n  commands:\n    lint: {run: x}\npre-commit:\n  <<: *usual\n',
  'pre-commit: &both\n  skip: false\npre-push: *both\n',
])('YAML whose meaning the guard would change is refused: %j', (text) => {
  const root = temporaryFolder();
  write(`${root}/lefthook.yml`, text);
  expect(() => hookManagerAt(root).edit.add(text, ON_PATH)).toThrow('cannot be edited safely');
});

test('the core tools are few and short, and only one can overwrite', () => {
  const { list } = toolset('core');
  expect(list).toHaveLength(16);
  expect(JSON.stringify(list).length).toBeLessThanOrEqual(10_700);
  expect(list.filter(({ annotations }) => annotations.destructiveHint)).toMatchObject([
    { name: 'tickets_update' },
  ]);
});

test('JSON in any layout keeps its meaning, and comes back byte for byte', () => {
  const gap = fc.constantFrom('', ' ', '\n', '\r\n\t', ' // a, "b" }\n', ' /* ] */ ', ' \n\n  ');
  const template =
    '_{_"mcpServers"_:_{_"db":_{}_~_}_,_"hooks":_{_"PreToolUse":_[_{"hooks": [{"command": "x"}]}_~_]_~_}_~_}_';
  const layouts = fc
    .tuple(fc.infiniteStream(gap), fc.boolean())
    .map(([gaps, hasCommas]) =>
      template.replaceAll('~', hasCommas ? ',' : '').replaceAll('_', () => gaps.next().value),
    );
  const meaningOf = (text) => {
    const errors = [];
    const value = parseJson(text, errors, { allowTrailingComma: true });
    expect(errors).toEqual([]);
    return value;
  };
  const property = fc.property(layouts, fc.constantFrom(mcp, hooks), (text, wiring) => {
    const wired = wiring.add(text, BY_PATH);
    expect(wiring.launcherIn(wired)).toEqual(BY_PATH);
    expect(meaningOf(wired)).toMatchObject({ mcpServers: { db: {} } });
    expect(meaningOf(wired).hooks.PreToolUse[0]).toEqual({ hooks: [{ command: 'x' }] });
    expect(wiring.add(wired, BY_PATH)).toBe(wired);
    expect(wiring.remove(wired)).toBe(text);
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});

test('what a user added to an entry survives a move of the program', () => {
  const entry = {
    command: 'boardcast',
    args: ['mcp', '--no-start', '--tools=all'],
    env: { A: 'b' },
  };
  const moved = { ...entry, command: BY_PATH[0], args: [BY_PATH[1], ...entry.args] };
  const json = JSON.stringify({ mcpServers: { boardcast: entry } });
  expect(JSON.parse(mcp.add(json, BY_PATH)).mcpServers.boardcast).toEqual(moved);
  const toml = `[mcp_servers.boardcast]\ncommand = 'boardcast'\nargs = ['mcp', '--no-start', '--tools=all']\n[mcp_servers.boardcast.env]\nA = 'b'\n`;
  expect(parseToml(codex.add(toml, BY_PATH)).mcp_servers.boardcast).toEqual(moved);

  const overHttp = '{"mcpServers": {"boardcast": {"type": "http", "url": "http://localhost/mcp"}}}';
  expect(mcp.add(overHttp, ON_PATH)).toBe(overHttp);
  const shared =
    '{"hooks": {"SessionEnd": [{"hooks": [{"command": "boardcast hook --strict"},{"command": "x"}]}]}}';
  expect(hooks.add(shared, BY_PATH)).toContain(`boardcast.cjs' hook --strict`);
  expect(hooks.remove(shared)).toBe('{"hooks": {"SessionEnd": [{"hooks": [{"command": "x"}]}]}}');
});

test.each([
  '',
  'a = 1',
  'a = 1\n\n\n',
  '# Mine\r\n[mcp_servers.db]\r\ncommand="db" # ours\r\n',
  '# Only this',
])('the TOML %j comes back byte for byte', (text) => {
  const wired = codex.add(text, ON_PATH);
  expect(wired).toContain(text);
  expect(codex.add(wired, ON_PATH)).toBe(wired);
  expect(codex.remove(wired)).toBe(text);
});

test('tables added after the entry stay, and TOML that cannot be extended is refused', () => {
  const later = '\n# Mine\n[features]\nx = true\n';
  expect(codex.remove(codex.add('a = 1\n', ON_PATH) + later)).toBe(`a = 1\n${later}`);
  expect(() => codex.add('mcp_servers = { db = {} }', ON_PATH)).toThrow('cannot be edited safely');
  expect(() => codex.add('a = 1\nb =', ON_PATH)).toThrow('line 2');
});
