import { expose, wrap } from 'comlink';
import { describe, expect, onTestFinished, test } from 'vitest';
import { BoardcastError, startActor } from '../../src/testing/index.js';
import { refusalOf } from '../support/calls.js';
import { ownActor } from '../support/server.js';

const agent = 'a';
const announcement = { agent, intent: 'parse' };

/** Something of each actor's own that only a moving clock brings about. */
const STORIES = {
  async board(board) {
    await board.call('peers/announce', announcement);
    await board.clock.advance(600_000);
    return (await refusalOf(board.call('peers/heartbeat', { agent }))).code === 'not_found';
  },
  async journal(journal) {
    await journal.call('claims/acquire', { agent, paths: ['x'] });
    await journal.clock.advance(600_000);
    return (await journal.call('claims/list')).claims.length === 0;
  },
  async monitor(monitor) {
    await monitor.call('peers/announce', announcement);
    await monitor.clock.advance(600_000);
    return (await monitor.call('signals/list')).signals[1].kind === 'peer.departed';
  },
  async builder(builder) {
    await builder.call('peers/announce', announcement);
    await builder.clock.advance(60_000);
    return (await builder.call('blackboard/get')).blackboard.peers[0].idle;
  },
  async gateway(gateway) {
    await gateway.clock.advance(7);
    await gateway.call('events/append', { agent, events: [{ kind: 'app.a' }] });
    return (await (await fetch(`${gateway.url}/events`)).json()).events[0].tsMs === 1_007;
  },
};

describe.each([true, false])('with thread: %s', (thread) => {
  test.each(Object.entries(STORIES))('the %s runs on a manual clock', async (name, story) => {
    const actor = await ownActor(name, { thread, nowMs: 1_000 });
    expect(await story(actor)).toBe(true);
    const operation = name === 'journal' ? 'claims/acquire' : 'peers/announce';
    const refusal = await refusalOf(actor.call(operation, { ...announcement, paths: ['/etc'] }));
    expect(refusal).toBeInstanceOf(BoardcastError);
    expect(refusal).toMatchObject({ code: 'invalid', details: { field: 'paths[0]' } });
  });
});

test("the embedding program's own comlink calls keep their errors", async () => {
  const { port1, port2 } = new MessageChannel();
  onTestFinished(() => port1.close());
  expose(() => Promise.reject(new RangeError('theirs')), port1);
  await expect(wrap(port2)()).rejects.toMatchObject({ name: 'RangeError', message: 'theirs' });
});

test('an unknown actor is refused, and so is a call for one that is not running', async () => {
  await expect(startActor('ledger')).rejects.toThrow(/must be one of journal, board/);
  const board = await ownActor('board');
  await expect(board.call('tickets/list')).rejects.toThrow('the journal is not running');
});
