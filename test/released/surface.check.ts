// Today's surface is held against the released build's own, so no update of a record hides a break.
import { beforeAll, expect, test } from 'vitest';
import { programFor } from '../../src/cli/commands.js';
import { EXIT_OF_REFUSAL } from '../../src/cli/exit-codes.js';
import { jsonSchemaOf } from '../../src/protocol/describe.js';
import { ERROR_STATUS } from '../../src/protocol/errors.js';
import { PARAMETERS } from '../support/streams.js';
import { LIMITS } from '../../src/protocol/limits.js';
import { breaksOf } from './breaks.js';
import { openApiAt, operationsAt, released, today } from './builds.js';
import { commandShape, mapOf, openApiShape, toolsShape } from './shapes.js';
import { typeShapesOf } from './type-shapes.js';

/** The released routes that OpenAPI leaves out. */
const OTHER_ROUTES = {
  GET: '/ /healthz /metrics /openapi.json /session /feed/ws /events /events/stream /events/graph /events/graph/stream',
  POST: '/events/commit /events/graph/commit /backup /profile /session /session/end /mcp',
};

/** These size the server's insides. No caller can be written against them. */
const TUNING = [
  'callsPerMailbox',
  'sharedCalls',
  'unreadChanges',
  'nearEvents',
  'liveBytesPerConnection',
  'unsentBytes',
  'feedMessageBytes',
  'ticketsPerPage',
];

const urls = { was: '', now: '' };
beforeAll(async () => {
  const servers = await Promise.all(
    [released, today].map(async (build) => (await build.entry('.')).startServer({ port: 0 })),
  );
  [urls.was, urls.now] = servers.map(({ url }) => url);
  return () => Promise.all(servers.map(({ close }) => close()));
});

const releasedSource = (file) => released.load(`dist/src/${file}.js`);

test('the operations', async () => {
  const [was, now] = (await Promise.all([urls.was, urls.now].map(openApiAt))).map(openApiShape);
  expect(breaksOf(was, now, 'output', 'api')).toEqual([]);
});

test('the other routes', async () => {
  for (const [method, paths] of Object.entries(OTHER_ROUTES)) {
    for (const path of paths.split(' ')) {
      // An input that no route knows, so that a stream or a profile is refused and not begun.
      const statusAt = async (url) => {
        const post = { body: '{"unknown":1}', headers: { 'content-type': 'application/json' } };
        const response = await fetch(
          `${url}${path}?unknown=1`,
          method === 'POST' ? { method, ...post } : {},
        );
        await response.body?.cancel();
        return response.status;
      };
      const was = await statusAt(urls.was);
      expect([404, 405], path).not.toContain(was);
      expect.soft(await statusAt(urls.now), `${method} ${path}`).toBe(was);
    }
  }
});

test("the streams' parameters", async () => {
  const old = {
    ...(await releasedSource('protocol/follow')),
    ...(await releasedSource('protocol/describe')),
  };
  const was = mapOf(old.FOLLOWS, (schema) => old.jsonSchemaOf(schema, 'input'));
  const now = mapOf(PARAMETERS, (schema) => jsonSchemaOf(schema, 'input'));
  expect(breaksOf(was, now, 'input', 'follow')).toEqual([]);
});

test('the MCP tools', async () => {
  const [was, now] = await Promise.all([urls.was, urls.now].map(toolsShape));
  expect(breaksOf(was, now, 'input', 'tools')).toEqual([]);
});

test('the commands and their flags', async () => {
  const was = commandShape(await (await releasedSource('cli/commands')).programFor('--help'));
  const now = commandShape(await programFor('--help'));
  expect(breaksOf(was, now, 'input', 'boardcast')).toEqual([]);
});

test("the refusals' statuses and exit codes", async () => {
  expect(ERROR_STATUS).toMatchObject((await releasedSource('protocol/errors')).ERROR_STATUS);
  expect(EXIT_OF_REFUSAL).toMatchObject((await releasedSource('cli/exit-codes')).EXIT_OF_REFUSAL);
});

test('the limits', async () => {
  const tighter = Object.entries((await releasedSource('protocol/limits')).LIMITS)
    .filter(([name, was]) => !TUNING.includes(name) && !(LIMITS[name] >= was))
    .map(([name, was]) => `${name} was ${String(was)}, and is ${LIMITS[name]}`);
  expect(tighter).toEqual([]);
});

test('the exports and their types', async () => {
  const entries = Object.keys(released.manifest.exports);
  const operations = [...(await operationsAt(urls.was)).keys()];
  const [was, now] = [released, today].map((build) => typeShapesOf(build, entries, operations));
  expect([
    ...breaksOf(was.values, now.values, 'output', 'value'),
    ...breaksOf(was.types, now.types, 'either', 'type'),
  ]).toEqual([]);
});
