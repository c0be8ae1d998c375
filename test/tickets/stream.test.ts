import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { TicketReducer } from '../../src/domain/tickets/stream.js';
import { upTo } from '../support/calls.js';
import { projectAt } from '../support/http.js';
import { ownActor } from '../support/server.js';
import { byId, recordsOf, ticketsOf } from '../support/views.js';

const agent = 'a';

/** One socket that follows the tickets. Its calls are answered after all that was sent before. */
async function follow(gateway, project = 'default') {
  const socket = await projectAt(gateway, project).multiplex();
  const stream = socket.subscribe('t', { follow: 'tickets' });
  await stream.next('tickets.synced');
  const drain = async () => {
    await gateway.clock.advance(0);
    await socket.call('graphs/list');
  };
  return Object.assign(stream, { drain, close: socket.close });
}

describe('pacing', () => {
  async function startPaced() {
    const gateway = await ownActor('gateway');
    const { ticket } = await gateway.call('tickets/create', { agent, title: 't' });
    await gateway.clock.advance(0);
    const stream = await follow(gateway);
    let seen = 1;
    return {
      write: (name, input) => gateway.call(`tickets/${name}`, { agent, ...input }),
      touch: (input) => gateway.call('tickets/update', { agent, ticket: ticket.id, ...input }),
      ticket: ticket.id,
      /** The records that come out while the clock moves on. */
      during: async (stepMs) => {
        await gateway.clock.advance(stepMs);
        await stream.drain();
        const records = recordsOf(stream).slice(seen);
        seen += records.length;
        return records;
      },
    };
  }

  test.each([
    ['a creation', 15, ({ write }) => write('create', { title: 'new' })],
    ['a removal', 15, ({ write, ticket }) => write('remove', { ticket })],
    ['a change of status', 15, ({ touch }) => touch({ status: 'review' })],
    ['a change of assignee', 15, ({ touch }) => touch({ assignee: 'b' })],
    ['any other touch', 150, ({ touch }) => touch({ progress: 0.5 })],
  ])('%s goes out after %i ms of quiet', async (_, quietMs, act) => {
    const paced = await startPaced();
    await act(paced);
    expect(await paced.during(quietMs - 1)).toEqual([]);
    expect(await paced.during(1)).toHaveLength(1);
    expect(await paced.during(2_000)).toEqual([]);
  });

  test('a burst is one record, and keeps the haste of a move in it', async () => {
    const { touch, during } = await startPaced();
    await touch({ status: 'doing' });
    for (const progress of upTo(5)) {
      expect(await during(10)).toEqual([]);
      await touch({ progress });
    }
    expect(await during(15)).toMatchObject([{ data: { status: 'doing', progress: 5 } }]);
  });

  test('ten touches a second are one record a second, and hold up no other ticket', async () => {
    const { touch, write, during } = await startPaced();
    const sent = [];
    for (const progress of upTo(30)) {
      await touch({ progress });
      if (progress === 15) await write('create', { title: 'other' });
      for (const { data } of await during(100)) sent.push([progress, data.progress ?? data.title]);
    }
    expect(sent).toEqual([
      [10, 10],
      [15, 'other'],
      [20, 20],
      [30, 30],
    ]);
  });
});

test.each(['msgpack', 'json', 'sse'])(
  'over %s, a bootstrap is a producer apart from the live one, and from earlier ones',
  async (transport) => {
    const gateway = await ownActor('gateway', { nowMs: 5 });
    const board = projectAt(gateway);
    const tickets = upTo(501).map((at) => ({ key: `k${at}`, title: 't' }));
    await board.call('tickets/import', { agent, tickets });
    await gateway.clock.advance(0);
    const streams = await Promise.all(
      upTo(2).map(() => board.follow({ follow: 'tickets' }, { transport })),
    );
    await Promise.all(streams.map((stream) => stream.next('tickets.synced')));
    const { ticket } = await board.call('tickets/create', { agent, title: 'live' });
    await gateway.clock.advance(15);

    const producers = new Set();
    for (const stream of streams) {
      const { data } = await stream.next('tickets.record');
      expect(data).toEqual({
        producerId: expect.any(String),
        seq: 1,
        tsMs: 5,
        kind: 'ticket',
        data: ticket,
      });
      expect([...new Set(stream.events)]).toEqual([
        'stream.ready',
        'tickets.record',
        'tickets.synced',
      ]);
      expect(recordsOf(stream).map(({ seq }) => seq)).toEqual([...upTo(501), 1]);
      expect(stream.lastId).toBeUndefined();
      for (const { producerId } of recordsOf(stream)) producers.add(producerId);
    }
    const later = await board.follow({ follow: 'tickets' }, { transport });
    const { producerId } = (await later.next('tickets.synced')).data;
    expect(producers).not.toContain(producerId);
  },
);

test('late, returning and steady clients agree, however the records are shuffled or repeated', async () => {
  const gateway = await ownActor('gateway');
  const step = fc.record({
    name: fc.constantFrom('create', 'create', 'update', 'update', 'update', 'take', 'remove'),
    pick: fc.nat(20),
    stepMs: fc.constantFrom(0, 0, 10, 20, 200, -5_000),
  });
  const phase = fc.array(step, { minLength: 6, maxLength: 12 });
  let runs = 0;
  const property = fc.asyncProperty(
    phase,
    phase,
    phase,
    fc.gen(),
    async (early, away, late, draw) => {
      const project = `run-${++runs}`;
      const call = (name, input) => gateway.call(`tickets/${name}`, { project, agent, ...input });
      const stored = async () =>
        (await gateway.call('tickets/list', { project })).tickets.sort(byId);
      const run = async (steps) => {
        for (const { name, pick, stepMs } of steps) {
          const tickets = (await gateway.call('tickets/list', { project })).tickets;
          const ticket = tickets[pick % tickets.length]?.id;
          if (name === 'create' || !ticket) await call('create', { title: `t${pick}` });
          else await call(name, name === 'update' ? { ticket, progress: pick } : { ticket });
          await gateway.clock.advance(stepMs);
        }
      };

      const steady = await follow(gateway, project);
      await run(early);
      const doomed = (await call('create', { title: 'removed while away' })).ticket;
      const before = await follow(gateway, project);
      before.close();
      await call('remove', { ticket: doomed.id });
      await run(away);
      const [joined] = await Promise.all([follow(gateway, project), run(late)]);
      await gateway.clock.advance(200_000);
      await Promise.all([steady.drain(), joined.drain()]);

      const expected = await stored();
      const jumbled = (messages) => {
        const twice = [...messages, ...messages];
        return draw(fc.shuffledSubarray, twice, { minLength: twice.length });
      };
      const reduce = (messages) => {
        const reducer = new TicketReducer();
        for (const message of messages) reducer.apply(message);
        return reducer;
      };
      for (const stream of [steady, joined]) {
        const [[ready], [synced]] = [stream.messages, stream.all('tickets.synced')];
        const records = jumbled(stream.all('tickets.record'));
        expect(ticketsOf(records.map(({ data }) => data))).toEqual(expected);
        const returning = reduce([...before.messages, ready, ...records.toSpliced(3, 0, synced)]);
        expect(returning.tickets.sort(byId)).toEqual(expected);
        expect(reduce(stream.messages).lostRecords).toBe(false);
        stream.close();
      }
    },
  );
  await fc.assert(property, { seed: 4, numRuns: process.env.SOAK ? 50 : 4, endOnFailure: true });
});
