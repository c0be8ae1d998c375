import fc from 'fast-check';
import { parse as parseJson } from 'jsonc-parser';
import { parse as parseToml } from 'smol-toml';
import { expect, test } from 'vitest';
import { CLIENTS } from '../../src/agents/init/clients.js';

const [mcp, hooks] = CLIENTS.claude.wirings;
const [codex] = CLIENTS.codex.wirings;
const ON_PATH = ['boardcast'];
const BY_PATH = ['/my tools/node', '/my tools/dist/boardcast.cjs'];

test('each client gets the entry that its documentation describes', () => {
  const entryOf = ({ wirings }) => JSON.parse(wirings[0].add('', ON_PATH)).mcpServers.boardcast;
  const stdio = { command: 'boardcast', args: ['mcp'] };
  expect(entryOf(CLIENTS.claude)).toEqual(stdio);
  expect(entryOf(CLIENTS.gemini)).toMatchObject({
    ...stdio,
    env: { BOARDCAST_TOKEN: '$BOARDCAST_TOKEN' },
  });
  expect(entryOf(CLIENTS.cursor)).toMatchObject({
    type: 'stdio',
    args: ['mcp', '--cwd', '${workspaceFolder}'],
    env: { BOARDCAST_TOKEN: '${env:BOARDCAST_TOKEN}' },
  });
  expect(parseToml(codex.add('', ON_PATH)).mcp_servers.boardcast).toEqual({
    ...stdio,
    env_vars: expect.arrayContaining(['BOARDCAST_TOKEN']),
  });
  const [{ matcher, hooks: handlers }] = JSON.parse(hooks.add('', ON_PATH)).hooks.PreToolUse;
  expect(handlers).toEqual([{ type: 'command', command: 'boardcast hook' }]);
  expect(['Edit', 'Write', 'TodoWrite', 'Read'].filter((tool) => tool.match(matcher))).toEqual([
    'Edit',
    'Write',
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
  fc.assert(property, { seed: 1, numRuns: 100 });
});

test('what a user added to an entry survives a move of the program', () => {
  const entry = { command: 'boardcast', args: ['mcp', '--no-start'], env: { A: 'b' } };
  const moved = { ...entry, command: BY_PATH[0], args: [BY_PATH[1], ...entry.args] };
  const json = JSON.stringify({ mcpServers: { boardcast: entry } });
  expect(JSON.parse(mcp.add(json, BY_PATH)).mcpServers.boardcast).toEqual(moved);
  const toml = `[mcp_servers.boardcast]\ncommand = 'boardcast'\nargs = ['mcp', '--no-start']\n[mcp_servers.boardcast.env]\nA = 'b'\n`;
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
  expect(wired.startsWith(text)).toBe(true);
  expect(codex.add(wired, ON_PATH)).toBe(wired);
  expect(codex.remove(wired)).toBe(text);
});

test('tables added after the entry stay, and TOML that cannot be extended is refused', () => {
  const later = '\n# Mine\n[features]\nx = true\n';
  expect(codex.remove(codex.add('a = 1\n', ON_PATH) + later)).toBe(`a = 1\n${later}`);
  expect(() => codex.add('mcp_servers = { db = {} }', ON_PATH)).toThrow('cannot be edited safely');
  expect(() => codex.add('a = 1\nb =', ON_PATH)).toThrow('line 2');
});
