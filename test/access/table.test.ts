// Walks every route, operation, stream and socket op, so that a new one can't be left open.
import { beforeAll, expect, test } from 'vitest';
import { fieldsOf } from '../../src/protocol/describe.js';
import { OPERATION_NAMES, OPERATIONS } from '../../src/protocol/operations/index.js';
import { isRead, routeOf, takesAgent } from '../../src/protocol/routes.js';
import { SOCKET_OPS } from '../../src/protocol/streams.js';
import { openStream, PARAMETERS } from '../support/streams.js';
import { ask, bearer, guardedGateway, issue } from './guarded.js';
import { startInProcess } from '../support/in-process.js';

const gateway = guardedGateway({}, startInProcess);

const ROLES = ['read', 'write', 'admin'];
const PUBLIC = ['GET /healthz', 'POST /session', 'POST /session/end', 'POST /stop'];
const PAGE_FILE = /^GET \/([\w/-]+\.(js|css|svg|html))?$/;
const MCP_HEADERS = {
  accept: 'application/json, text/event-stream',
  'content-type': 'application/json',
};

/** Every route that is no operation's own. A `+` needs a token for all projects. */
const NEEDS = {
  'GET /session': 'read',
  'GET /openapi.json': 'read',
  'GET /metrics': 'read+',
  'POST /profile': 'admin+',
  'POST /backup': 'admin+',
  'GET /mcp': 'read',
  'POST /mcp': 'read',
  'DELETE /mcp': 'read',
  'GET /feed/ws': 'read',
  'GET /events': 'read',
  'GET /events/stream': 'read',
  'POST /events/commit': 'write',
  'GET /events/graph': 'read',
  'GET /events/graph/stream': 'read',
  'POST /events/graph/commit': 'write',
};

function needOfOperation(name) {
  if (name.startsWith('tokens/')) return 'admin+';
  if (name === 'projects/remove') return 'admin';
  return isRead(name) || ['claims/check', 'inbox/take'].includes(name) ? 'read' : 'write';
}

/** The least input that passes the check, which comes before those of project, agent and force. */
function inputFor(name, more = {}) {
  const samples = {
    verdict: 'approve',
    role: 'read',
    offset: 0,
    events: [{ kind: 'app.x' }],
    tickets: [],
    commit: 'abc1234',
    landedAs: 'abc1234',
    state: 'queued',
    fence: 1,
    work: { branch: 'x' },
  };
  const required = fieldsOf(OPERATIONS[name].input).filter((field) => field.required);
  const sample = ({ name, types }) => samples[name] ?? (types.includes('array') ? ['x'] : 'x');
  const input = Object.fromEntries(required.map((field) => [field.name, sample(field)]));
  return { ...input, project: 'ours', ...more };
}

const nameOf = ({ method, path }) => `${method} ${path}`;
const callers = [];
let routes;

beforeAll(async () => {
  routes = gateway.parts.gateway.routes;
  for (const role of ROLES) {
    for (const projects of [undefined, ['ours']]) {
      const meets = (need) =>
        ROLES.indexOf(role) >= ROLES.indexOf(need.replace('+', '')) &&
        !(projects && need.endsWith('+'));
      const label = `${role} of ${projects?.join() ?? 'all'}`;
      callers.push({ label, meets, ...(await issue(gateway, { role, projects }, 'ours')) });
    }
  }
});

/** With input that is refused next, so that nothing is done. */
async function knock({ method, path }, headers) {
  const body = method === 'POST' ? '{' : undefined;
  return (await ask(gateway, `${path}?unknown=1`, { method, headers, body })).status;
}

test('only health, signing in, stopping and the files of the page need no token', () => {
  const open = routes.filter(({ access }) => access === 'public').map(nameOf);
  expect(open.filter((name) => !PAGE_FILE.test(name)).sort()).toEqual(PUBLIC);
});

test('every other route refuses no token, a wrong one and a revoked one', async () => {
  const revoked = await issue(gateway, { role: 'admin' });
  await gateway.call('tokens/revoke', { agent: 'root', id: revoked.id });
  for (const route of routes.filter(({ access }) => access !== 'public')) {
    for (const headers of [{}, bearer('bct_wrong'), revoked.headers]) {
      expect(await knock(route, headers), nameOf(route)).toBe(401);
      if (!route.upgrade) continue;
      const opening = openStream(gateway.url + route.path, 'json', headers);
      await expect(opening, nameOf(route)).rejects.toMatchObject({ status: 401 });
    }
  }
});

test('every route lets in just the tokens that meet its need', async () => {
  const ofOperations = OPERATION_NAMES.map((name) => [
    nameOf(routeOf(name)),
    needOfOperation(name),
  ]);
  const needs = { ...NEEDS, ...Object.fromEntries(ofOperations) };
  const guarded = routes.filter(({ access }) => access !== 'public');
  const unlisted = guarded.map(nameOf).filter((name) => !needs[name]);
  expect(unlisted, 'a new route must be given its need in NEEDS').toEqual([]);
  for (const route of guarded) {
    for (const { label, meets, headers } of callers) {
      const isRefused = [401, 403].includes(await knock(route, headers));
      expect(isRefused, `${nameOf(route)}, ${label}`).toBe(!meets(needs[nameOf(route)]));
    }
  }
});

test('the socket has no op but calls and subscriptions', () => {
  expect(Object.keys(SOCKET_OPS).sort()).toEqual(['call', 'subscribe', 'unsubscribe']);
});

test('every call on a socket needs what its route needs', async () => {
  for (const { label, meets, multiplex } of callers) {
    const socket = await multiplex();
    for (const name of OPERATION_NAMES) {
      const { error } = await socket.call(name, { unknown: 1 });
      const code = meets(needOfOperation(name)) ? 'invalid' : 'forbidden';
      expect(error.code, `${name}, ${label}`).toBe(code);
    }
  }
});

test('no operation reaches another project, acts under another name, or forces', async () => {
  const ofProject = await issue(gateway, { role: 'admin', projects: ['ours'] });
  const ofAgent = await issue(gateway, { role: 'admin', agents: ['ann'] });
  const writer = await issue(gateway, { role: 'write' });
  const trials = OPERATION_NAMES.flatMap((name) => [
    name !== 'projects/list' && [ofProject, name, { project: 'theirs' }],
    takesAgent(name) && [ofAgent, name, { agent: 'anna' }],
    name.startsWith('tokens/') && [ofAgent, name, takesAgent(name) ? { agent: 'ann' } : {}],
    'force' in OPERATIONS[name].input.shape && [writer, name, { force: true }],
  ]).filter(Boolean);
  for (const [caller, name, more] of trials) {
    const socket = (caller.socket ??= await caller.multiplex());
    const input = inputFor(name, more);
    const refusals = [await caller.refusal(name, input), (await socket.call(name, input)).error];
    expect(refusals.map(({ code }) => code).join(), `${name} ${JSON.stringify(more)}`).toBe(
      'forbidden,forbidden',
    );
  }
});

test('a tool call needs what its operation needs', async () => {
  const texts = [];
  const holders = [{ role: 'read' }, { role: 'write', projects: ['x'] }, { role: 'write' }];
  for (const rights of holders) {
    const { headers } = await issue(gateway, rights);
    const params = { name: 'claims_acquire', arguments: { agent: 'ann', paths: ['src'] } };
    const { text } = await ask(gateway, '/mcp?project=tools', {
      headers: { ...headers, ...MCP_HEADERS },
      body: { jsonrpc: '2.0', id: 1, method: 'tools/call', params },
    });
    texts.push(text);
  }
  expect(texts).toEqual([
    expect.stringContaining('needs the role write'),
    expect.stringContaining('is not for the project'),
    expect.stringContaining('fence'),
  ]);
});

test('no stream shows another project, or the whole server, to a token that is held', async () => {
  const held = await issue(gateway, { role: 'admin', projects: ['ours'] });
  const socket = await held.multiplex();
  const paths = { events: '/events/stream', 'graph-events': '/events/graph/stream' };
  for (const [follow, { shape }] of Object.entries(PARAMETERS)) {
    const given = { project: shape.project && 'theirs', graph: shape.graph && 'g' };
    const refusal = await socket.subscribe(follow, { follow, ...given }).next('stream.error');
    expect(refusal.data.code, follow).toBe('forbidden');
    for (const transport of ['sse', 'json']) {
      const ways = [held.follow({ follow, ...given }, { transport })];
      if (paths[follow]) ways.push(held.follow(given, { transport, path: paths[follow] }));
      const statuses = await Promise.all(ways.map((way) => way.catch(({ status }) => status)));
      expect(new Set(statuses), follow).toEqual(new Set([403]));
    }
  }
  await socket.subscribe('own', { follow: 'blackboard' }).next('blackboard.snapshot');
});

test('a held token works within its bounds, and sees no other project', async () => {
  const agents = ['ann', 'claude@*'];
  const held = await issue(gateway, { role: 'write', projects: ['mine', 'unwritten'], agents });
  await gateway.call('peers/attach', { project: 'theirs', agent: 'bob' });
  for (const agent of ['ann', 'claude@s1'])
    await held.call('claims/acquire', { agent, locks: [agent] });
  for (const agent of ['ann@x', 'claude']) {
    expect(await held.refusal('peers/attach', { agent })).toMatchObject({ status: 403 });
  }
  await held.call('claims/release', { agent: 'ann', force: false });
  const { projects } = await held.call('projects/list', { project: 'default' });
  expect(projects).toEqual([{ id: 'mine' }]);
});
