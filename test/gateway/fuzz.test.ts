import fc from 'fast-check';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { fieldsOf } from '../../src/protocol/describe.js';
import { PARAMETERS } from '../support/streams.js';
import { OPERATION_NAMES, OPERATIONS } from '../../src/protocol/operations/index.js';
import { isRead, routeOf } from '../../src/protocol/routes.js';
import { projectAt } from '../support/http.js';
import { rawRequest } from '../support/raw.js';
import { serverOfFile } from '../support/server.js';

const server = serverOfFile();

const seed = Number(process.env.SEED ?? 6);
const sample = (arbitrary, numRuns) => fc.sample(arbitrary, { seed, numRuns });
const anchor = () => projectAt(server, 'anchor').call('blackboard/get');
// A token would lock the rest of the run out.
const NAMES = OPERATION_NAMES.filter((name) => !name.startsWith('tokens/'));

const word = fc.oneof(
  fc.constantFrom(
    '',
    ' ',
    '0',
    '1',
    '-1',
    '01',
    '1.5',
    '1e3',
    '9'.repeat(16),
    'NaN',
    'true',
    ':',
    '::1',
    '*',
    ',',
  ),
  fc.constantFrom(
    '__proto__',
    'constructor',
    'root',
    'g',
    'app.a',
    'a@',
    'a/../..',
    '{a,',
    '**',
    'a\0',
    '\u001b[2J',
  ),
  fc.constantFrom(
    'patch',
    'signals',
    'todo',
    'done',
    'approve',
    'shared',
    'json',
    'x'.repeat(2_000),
  ),
  fc.string({ unit: 'binary', maxLength: 8 }),
);
const number = fc.constantFrom(0, 1, -1, 0.5, 1e-9, 2 ** 31, 2 ** 53, 1e308);
const anything = fc.oneof(word, number, fc.constant('\ud800'), fc.jsonValue({ maxDepth: 2 }));

/** Values of the right type, so that most inputs get past the check and reach an actor. */
function fitting(schema, strings) {
  if (schema.enum) return fc.constantFrom(...schema.enum);
  if (schema.anyOf) return fc.oneof(...schema.anyOf.map((each) => fitting(each, strings)));
  if (schema.type === 'string') return strings;
  if (schema.type === 'number' || schema.type === 'integer') return number;
  if (schema.type === 'boolean') return fc.boolean();
  if (schema.type === 'array') return fc.array(fitting(schema.items, strings), { maxLength: 2 });
  if (!schema.properties) return anything;
  const fields = Object.entries(schema.properties).map(([name, each]) => [
    name,
    fitting(each, strings),
  ]);
  return fc.record(Object.fromEntries(fields), { requiredKeys: schema.required ?? [] });
}

function inputFor(schema, strings) {
  const fields = fieldsOf(schema).filter(
    ({ name }) => !['project', 'follow', 'waitSeconds'].includes(name),
  );
  const values = fields.map((field) => {
    const value = fc.oneof(
      { weight: 9, arbitrary: fitting(field.schema, strings) },
      { weight: 1, arbitrary: anything },
    );
    return [
      field.name,
      field.required ? value : fc.oneof(fc.constant(undefined), fc.constant(undefined), value),
    ];
  });
  return fc.record(Object.fromEntries(values));
}

// The restart of any actor would change the blackboard's epoch.
let epoch;
beforeEach(async () => void ({ epoch } = await anchor()));
afterEach(async () => expect((await anchor()).epoch).toBe(epoch));

test('no input to any operation is answered with a fault', async () => {
  const board = projectAt(server);
  const socket = await board.multiplex('json');
  const ids = [
    (await board.call('tickets/create', { agent: 'a', title: 't', paths: ['t'] })).ticket.id,
    (await board.call('claims/acquire', { agent: 'a', paths: ['x'] })).claim.id,
    (await board.call('reviews/request', { agent: 'a', subject: 's' })).review.id,
    (await board.call('handovers/publish', { agent: 'a', note: 'n' })).handover.id,
    (await board.call('graphs/register', { agent: 'a', graph: 'g' })).graph.id,
  ];
  const strings = fc.oneof(fc.constantFrom(...ids), fc.constantFrom('a', 'b', 'app.a'), word);
  const calls = NAMES.filter((name) => name !== 'projects/remove').map((name) =>
    fc.tuple(fc.constant(name), inputFor(OPERATIONS[name].input, strings)),
  );
  const sent = sample(fc.oneof(...calls), 2_000);
  const answers = await Promise.all(sent.map((call) => socket.call(...call)));
  expect(sent.filter((_, at) => answers[at].error?.code === 'unavailable')).toEqual([]);
  expect(answers.filter(({ result }) => result).length).toBeGreaterThan(sent.length / 5);
});

test('no query or cursor is answered with a fault', async () => {
  const board = projectAt(server);
  await board.call('graphs/register', { agent: 'a', graph: 'g' });
  const epochs = [
    (await board.call('events/list')).epoch,
    (await board.call('signals/list')).epoch,
  ];
  const id = fc.tuple(fc.constantFrom(...epochs), word).map((parts) => parts.join(':'));
  const strings = fc.oneof(word, fc.constantFrom('g', ...epochs), id);
  const routes = [
    ...NAMES.filter(isRead).map((name) => [`${routeOf(name).path}?`, OPERATIONS[name].input]),
    ['/events?follow=blackboard&', PARAMETERS.blackboard],
    ['/events?follow=tickets&', PARAMETERS.tickets],
    ['/events/stream?', PARAMETERS.events],
    ['/events/graph/stream?', PARAMETERS['graph-events']],
  ];
  const tail = fc.constantFrom(
    '',
    '',
    '',
    '',
    '&',
    '&%',
    '&%ff=%00',
    '&=',
    '&after',
    '&limit[]=1',
    '#x',
  );
  const requests = routes.map(([start, schema]) =>
    fc.tuple(inputFor(schema, strings), tail).map(([input, end]) => {
      const given = Object.entries({ ...input, project: board.project }).filter(
        ([, value]) => value !== undefined,
      );
      const texts = given.map(([name, value]) => [
        name,
        typeof value === 'string' ? value : JSON.stringify(value),
      ]);
      return [start as string, new URLSearchParams(texts).toString(), end].join('');
    }),
  );
  const statuses = new Set();
  for (const path of sample(fc.oneof(...requests), 300)) {
    const { status } = await rawRequest(server, path);
    expect([200, 400, 404, 409, 410], path).toContain(status);
    statuses.add(status);
  }
  expect([...statuses]).toEqual(expect.arrayContaining([200, 400, 409]));
});

test('every op on a socket, however broken, gets one answer that is no fault', async () => {
  const board = projectAt(server);
  const socket = await board.multiplex('json');
  const subscriptions = Object.entries(PARAMETERS).map(([follow, schema]) =>
    inputFor(schema, word).map((input) => ({
      op: 'subscribe',
      sub: 's',
      follow,
      project: board.project,
      ...input,
    })),
  );
  const envelope = fc.record(
    {
      op: fc.oneof(fc.constantFrom('subscribe', 'unsubscribe', 'call'), anything),
      sub: anything,
      call: anything,
      name: anything,
      input: anything,
    },
    { requiredKeys: ['op'] },
  );
  const whole = fc
    .oneof(...subscriptions, envelope, envelope, anything)
    .map((op) => JSON.stringify(op));
  const cut = fc.tuple(whole, fc.nat(40)).map(([text, length]) => text.slice(0, length));
  const isAnswer = ({ event }) => /^(stream\.(ready|error)|call\.)/.test(event);

  for (const [at, op] of sample(fc.oneof(whole, whole, whole, cut), 300).entries()) {
    socket.socket.send(op.replace('"sub":"s"', `"sub":"s${at}"`));
    const { event, data, sub } = await socket.until(
      ({ messages }) => messages.filter(isAnswer)[at],
    );
    expect((data.error ?? data).code, op).not.toBe('unavailable');
    if (event === 'stream.ready') socket.send({ op: 'unsubscribe', sub });
  }
  expect(socket.all('stream.ready').length).toBeGreaterThan(20);
});
