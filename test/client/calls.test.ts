import { describe, expect, test } from 'vitest';
import { BoardcastClient, BoardcastError } from '../../src/client/index.js';
import { newProject, sharedServer } from '../support/server.js';
import { connectTo, EAGER_TIMING } from './connect.js';
import { startRelay } from './relay.js';

const server = sharedServer();

describe.each(['HTTP', 'a socket'])('calls over %s', (transport) => {
  const callerFor = (options) =>
    transport === 'HTTP' ? new BoardcastClient(options) : connectTo(options);

  test("take the client's project and agent, and throw a refusal with its details", async () => {
    const project = newProject();
    const ann = callerFor({ url: `${server.url}/`, project, agent: 'ann' });
    const { claim } = await ann.call('claims/acquire', { paths: ['lib'] });
    expect(claim.agent).toBe('ann');

    const rival = ann.call('claims/acquire', { agent: 'bob', paths: ['lib/db.ts'] });
    await expect(rival).rejects.toBeInstanceOf(BoardcastError);
    await expect(rival).rejects.toMatchObject({ status: 409, details: { holders: [claim] } });
    expect(await ann.call('claims/list', { limit: 5 })).toEqual({ claims: [claim] });
    expect(await ann.call('claims/list', { project: newProject() })).toEqual({ claims: [] });
  });

  test('wait for their answer when the timeout is infinite', async () => {
    const ann = callerFor({ url: server.url, project: newProject(), timeoutMs: Infinity });
    expect((await ann.call('signals/list', { waitSeconds: 0.05 })).signals).toEqual([]);
  });

  test('make a write once, though its first answer was lost', async () => {
    const relay = await startRelay(server.url);
    const options = { url: relay.url, project: newProject(), agent: 'ann', timing: EAGER_TIMING };
    const ann = callerFor(options);
    await ann.call('tickets/list', {});

    relay.answersToLose = 1;
    const { ticket } = await ann.call('tickets/create', { title: 'Once' }, { retries: 3 });
    expect(relay.answersToLose).toBe(0);
    expect(await ann.call('tickets/list', {})).toEqual({ tickets: [ticket] });
  });

  test('are unavailable when the server is down, or gives no answer in time', async () => {
    const relay = await startRelay(server.url);
    relay.isSilent = true;
    await expect(
      callerFor({ url: relay.url }).call('projects/list', {}, { timeoutMs: 20 }),
    ).rejects.toMatchObject({ code: 'unavailable', message: expect.stringMatching(/in 20 ms/) });

    relay.cut();
    await expect(callerFor({ url: relay.url }).call('projects/list', {})).rejects.toMatchObject({
      code: 'unavailable',
      message: expect.stringContaining(`cannot reach the server at ${relay.url}`),
    });
  });

  test('end with the reason of their signal', async () => {
    const controller = new AbortController();
    const wait = callerFor({ url: server.url, project: newProject() }).call(
      'signals/list',
      { waitSeconds: 30 },
      { signal: controller.signal, retries: 5 },
    );
    controller.abort(new Error('no longer wanted'));
    await expect(wait).rejects.toThrow('no longer wanted');
  });

  test('never delete the default project unless it is named', async () => {
    const ann = callerFor({ url: server.url, project: newProject(), agent: 'ann' });
    await expect(ann.call('projects/remove', {} as never)).rejects.toThrow('project: is required');
  });
});

test('a call too large for the socket is refused without costing the connection', async () => {
  const connection = connectTo({ url: server.url, project: newProject(), agent: 'ann' });
  const call = connection.call('tickets/create', { title: 'é'.repeat(600_000) });
  await expect(call).rejects.toMatchObject({ code: 'too_large' });
  expect(await connection.call('tickets/list', {})).toEqual({ tickets: [] });
});

test('a bad URL or token is named at once, and the token is not quoted', () => {
  expect(() => new BoardcastClient({ url: 'localhost:7420' })).toThrow(/url: .*http:\/\/HOST:PORT/);
  expect(() => new BoardcastClient({ token: 'se\ncret' })).toThrow(
    /^token: must be printable ASCII$/,
  );
});
