import { randomBytes } from 'node:crypto';
import { cpSync } from 'node:fs';
import { expect, it } from 'vitest';
import { run } from '../cli/run.js';
import { upTo } from '../support/calls.js';
import { projectAt } from '../support/http.js';
import { FORMAT } from '../../src/mesh/format.js';
import { ownActor, ownSystem, temporaryFolder } from '../support/server.js';
import { eventsAt, untilComplete } from './load.js';
import { describeWithNats, linkTo, managerAt, ownNats, sharedNats } from './nats.js';

const agent = 'ann';
const append = (journal, data, project) =>
  journal.call('events/append', { project, agent, events: [{ kind: 'app.step', data }] });
const move = (data, { url, board }) =>
  run(['move', '--data', data, '--nats', url, '--nats-board', board], { url: '' });

/** Puts something in every kind of table. */
async function fill(journal) {
  await journal.call('claims/acquire', { agent, paths: ['src'] });
  await journal.call('tickets/create', { agent, title: 'kept', requestId: 'r1' });
  await journal.call('graphs/register', { agent, graph: 'plan' });
  const assert = [{ entity: 'e', attribute: 'name', value: 'é😀' }];
  await journal.call('graphs/write', { agent, graph: 'plan', assert });
  await journal.call('events/commit', { consumer: 'ci', offset: 1 });
  await append(journal, 'rarely written', 'quiet');
}

const contentsOf = async (journal) => [
  await journal.call('tickets/create', { agent, title: 'kept', requestId: 'r1' }),
  await journal.call('claims/check', { agent: 'bob', files: ['src/a.ts'] }),
  await journal.call('events/list', { limit: 10_000 }),
  await journal.call('events/list', { project: 'quiet' }),
  await journal.call('entities/list', { graph: 'plan' }),
  await journal.call('consumers/list'),
  await journal.call('tokens/list'),
];

describeWithNats("a stream's history", () => {
  const nats = sharedNats();

  it('is trimmed below a checkpoint, from which new and outdated servers rebuild', async () => {
    const board = nats.newBoard({ checkpointBytes: 1, timeoutMs: 1_000 });
    const link = await linkTo(nats.url);
    // Its journal is to die of being outdated, which takes a thread.
    const { server } = await ownSystem({ nats: { ...board, url: link.url } });
    const outdated = projectAt(server, 'default');
    link.cut();
    const first = await ownActor('journal', { nats: { ...board, timeoutMs: 2_000 } });
    await fill(first);
    await append(first, randomBytes(600_000).toString('base64'));

    const { streams } = await managerAt(nats.url);
    const stream = `${board.board}_journal`;
    const quiet = { last_by_subj: `${board.board}.journal.project.quiet` };
    const { seq } = await streams.getMessage(stream, quiet);
    const growUntilTrimmed = async () => {
      await append(first, 'x'.repeat(250_000));
      return streams.getMessage(stream, { seq: seq + 1 }).then((message) => message === null);
    };
    await expect.poll(growUntilTrimmed, { interval: 300, timeout: 60_000 }).toBe(true);
    expect((await streams.getMessage(stream, quiet)).seq).toBe(seq);

    const kept = async () => (await streams.info(`${board.board}_checkpoints`)).state.first_seq;
    await expect.poll(kept).toBeGreaterThan(1);

    const second = await ownActor('journal', { nats: { ...board, timeoutMs: 20_000 } });
    expect(await append(second, 'again', 'quiet')).toEqual({ offsets: [2] });
    expect(await contentsOf(second)).toEqual(await contentsOf(first));

    link.heal();
    const { events } = await first.call('events/list');
    const rebuilt = async () => (await outdated.attempt('events/list')).body.events?.length;
    await expect.poll(rebuilt, { interval: 100, timeout: 60_000 }).toBe(events.length);
    await untilComplete(outdated);
    expect(await eventsAt(outdated)).toEqual(events);
  });

  it("brings a server that was away over a large project's removal, and its new start", async () => {
    const options = { data: temporaryFolder(), nats: nats.newBoard() };
    const write = (journal, ids) => {
      const assert = ids.map((id) => ({ entity: `e${id}`, attribute: 'a', value: 1 }));
      return journal.call('graphs/write', { agent, graph: 'root', assert });
    };
    const away = await ownActor('journal', options);
    await write(away, upTo(2_500));
    await away.stop();
    const other = await ownActor('builder', { nats: options.nats });
    await other.call('projects/remove', { project: 'default', agent });
    await write(other, [7]);

    await (await ownActor('journal', options)).stop();
    const back = await ownActor('journal', options);
    const { entities } = await back.call('entities/list', { graph: 'root' });
    expect(entities).toMatchObject([{ id: 'e7' }]);
  });

  it('can begin in a store that stood alone, with nothing lost', async () => {
    const [data, copy, board] = [temporaryFolder(), temporaryFolder(), nats.newBoard()];
    const lone = await ownActor('journal', { data });
    await fill(lone);
    await lone.call('tokens/create', { agent, role: 'read' });
    const contents = await contentsOf(lone);
    await lone.stop();
    cpSync(data, copy, { recursive: true });
    await expect(ownActor('journal', { data, nats: board })).rejects.toThrow('boardcast move');

    expect(await move(data, board)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('is now'),
    });
    await expect(ownActor('journal', { data })).rejects.toThrow('start the server with --nats');
    const moved = await ownActor('journal', { data, nats: board });
    const joined = await ownActor('journal', { nats: board });
    expect(await contentsOf(moved)).toEqual(contents);
    expect(await contentsOf(joined)).toEqual(contents);
    expect(await append(joined, 'next')).toEqual({ offsets: [3] });
    expect(await append(moved, 'next')).toEqual({ offsets: [4] });

    expect((await move(copy, board)).stderr).toContain(
      'already holds a board with another history',
    );
    expect(await contentsOf(await ownActor('journal', { data: copy }))).toEqual(contents);
  });

  it('is refused when it is gone or made anew, and can be put back from a store', async () => {
    const [data, board] = [temporaryFolder(), nats.newBoard()];
    const start = () => ownActor('journal', { data, nats: board });
    const first = await start();
    await append(first, 'kept');
    const { epoch, events } = await first.call('events/list');
    await first.stop();
    const { streams } = await managerAt(nats.url);
    await streams.delete(`${board.board}_journal`);
    await expect(start()).rejects.toThrow('is not there');
    await (await ownActor('journal', { nats: board })).stop();
    await expect(start()).rejects.toThrow('another history');

    await streams.delete(`${board.board}_journal`);
    expect(await move(data, board)).toMatchObject({ code: 0 });
    const back = await (await ownActor('journal', { nats: board })).call('events/list');
    expect(back.events).toEqual(events);
    expect(back.epoch).not.toBe(epoch);
  });

  it('is refused when NATS has been wound back, even once it has grown again', async () => {
    const [data, storage, older] = [temporaryFolder(), temporaryFolder(), temporaryFolder()];
    const own = await ownNats([], storage);
    const journal = await ownActor('journal', { data, nats: own.url });
    cpSync(storage, older, { recursive: true });
    await append(journal, 'lost by NATS');
    await journal.stop();

    const { url } = await ownNats([], older);
    await expect(ownActor('journal', { data, nats: url })).rejects.toThrow('lost message 2');
    await append(await ownActor('journal', { nats: url }), 'another');
    await expect(ownActor('journal', { data, nats: url })).rejects.toThrow('lost message 2');
  });

  it('names the last sequence of a subject to NATS, but never 0', async () => {
    const board = nats.newBoard();
    const journal = await ownActor('journal', { nats: board });
    const { streams } = await managerAt(nats.url);
    const expectedBy = async (seq) =>
      (await streams.getMessage(`${board.board}_journal`, { seq })).header.get(
        'Nats-Expected-Last-Subject-Sequence',
      );
    await append(journal, 'first');
    await append(journal, 'second');
    expect([await expectedBy(2), await expectedBy(3)]).toEqual(['', '2']);
  });

  it("goes on when a subject's last message has been deleted", async () => {
    const board = nats.newBoard({ timeoutMs: 3_000 });
    const journal = await ownActor('journal', { nats: board });
    await append(journal, 'first');
    await (await managerAt(nats.url)).streams.purge(`${board.board}_journal`);
    expect(await append(journal, 'second')).toEqual({ offsets: [2] });
  });

  it('passes over what is out of turn or no server wrote, and stops at what a newer one did', async () => {
    const board = nats.newBoard();
    const journal = await ownActor('journal', { nats: board });
    const manager = await managerAt(nats.url);
    const client = manager.jetstream();
    const subject = `${board.board}.journal.project.default`;
    await client.publish(subject, 'typed by hand');
    expect(await append(journal, 'first')).toEqual({ offsets: [1] });
    const stored = await manager.streams.getMessage(`${board.board}_journal`, {
      last_by_subj: subject,
    });
    await client.publish(subject, stored.data);
    await client.publish(subject, stored.string().replaceAll('first', 'rival'));
    await journal.call('claims/check', { agent, files: ['a'] });
    expect((await journal.call('events/list')).events).toMatchObject([{ data: 'first' }]);
    await client.publish(subject, JSON.stringify({ format: FORMAT + 1 }));
    await expect(append(journal, 'second')).rejects.toThrow('upgrade this server');
  });
});
