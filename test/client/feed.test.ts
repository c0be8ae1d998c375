import { expect, test, vi } from 'vitest';
import { BoardcastClient } from '../../src/client/index.js';
import { newProject, sharedServer } from '../support/server.js';
import { connectTo } from './connect.js';
import { startRelay } from './relay.js';

const server = sharedServer();

async function setUp() {
  const project = newProject();
  const relay = await startRelay(server.url);
  const writer = new BoardcastClient({ url: server.url, project, agent: 'ann' });
  const append = (...kinds: string[]) =>
    writer.call('events/append', { events: kinds.map((kind) => ({ kind })) });
  return { relay, writer, append, connection: connectTo({ url: relay.url, project }) };
}

const offsetsOf = (events) => events.map(({ offset }) => offset);

test('a transaction is committed only after the loop has handled it', async () => {
  const { append, connection } = await setUp();
  await append('app.a', 'app.b');
  await append('app.c');
  await append('app.d');

  const handled: number[][] = [];
  const crashing = async () => {
    for await (const events of connection.feed({ consumer: 'ci', after: 0 })) {
      if (events[0]?.kind === 'app.c') throw new Error('crash');
      handled.push(offsetsOf(events));
    }
  };
  await expect(crashing()).rejects.toThrow('crash');

  const stop = new AbortController();
  for await (const events of connection.feed({ consumer: 'ci', signal: stop.signal })) {
    handled.push(offsetsOf(events));
    stop.abort();
  }
  expect(handled).toEqual([[1, 2], [3]]);
  expect(offsetsOf((await connection.call('events/list', { consumer: 'ci' })).events)).toEqual([4]);
});

test('a slow loop pauses the stream, and gets every event once through a break', async () => {
  const { relay, append, connection } = await setUp();
  const subscribe = connection.subscribe.bind(connection);
  let received = 0;
  vi.spyOn(connection, 'subscribe').mockImplementation((follow, listeners) =>
    subscribe(follow, {
      ...listeners,
      onMessage(message) {
        if (message.event === 'feed.events') received += message.data.events.length;
        listeners.onMessage(message);
      },
    }),
  );
  await append('app.first');

  const offsets: number[] = [];
  for await (const events of connection.feed({ after: 0, bufferEvents: 3 })) {
    offsets.push(...offsetsOf(events));
    if (offsets.length === 1) {
      for (let count = 0; count < 29; count += 1) await append('app.more');
      expect(received).toBeLessThan(15);
    }
    if (offsets.length === 3) relay.cut();
    if (offsets.length === 4) relay.mend();
    if (offsets.length === 30) break;
  }
  expect(offsets).toEqual(Array.from({ length: 30 }, (_, index) => index + 1));
});

test('a position that the log does not have throws', async () => {
  const { append, connection } = await setUp();
  await append('app.a');
  await expect(connection.feed({ after: 9 }).next()).rejects.toMatchObject({
    code: 'cursor_ahead',
  });
});

test("a named graph's consumer leaves the root's alone", async () => {
  const { writer, connection } = await setUp();
  await writer.call('graphs/register', { graph: 'facts' });
  const assert = [{ entity: 'api', attribute: 'flaky', value: true }];
  await writer.call('graphs/write', { graph: 'facts', assert });

  const stop = new AbortController();
  const query = { graph: 'facts', consumer: 'ci' };
  const kinds: string[] = [];
  for await (const events of connection.feed({ ...query, after: 0, signal: stop.signal })) {
    kinds.push(...events.map(({ kind }) => kind));
    stop.abort();
  }
  expect(kinds).toEqual(['entity.added']);
  expect((await writer.call('graph-events/list', query)).events).toEqual([]);
  expect((await writer.call('consumers/list', {})).consumers).toEqual([]);
});
