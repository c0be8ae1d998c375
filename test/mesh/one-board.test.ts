import { beforeAll, expect, it } from 'vitest';
import { startServer } from '../../src/index.js';
import { ask, signIn, statusOf } from '../access/guarded.js';
import { projectAt } from '../support/http.js';
import { newProject } from '../support/server.js';
import { boardAt, checkRace, eventsAt } from './load.js';
import { describeWithNats, sharedNats } from './nats.js';

describeWithNats('three servers on one NATS', () => {
  const nats = sharedNats();
  let servers;
  beforeAll(async () => {
    const options = { port: 0, nats: nats.newBoard({ clockSkewMs: 50, timeoutMs: 20_000 }) };
    servers = await Promise.all([1, 2, 3].map(() => startServer(options)));
    return () => Promise.all(servers.map((server) => server.close()));
  });
  const everywhere = (project = newProject(), headers = {}) =>
    servers.map((server) => projectAt(server, project, headers));
  const peersAt = async (at) => (await boardAt(at)).peers;

  it('gives one path to one of 30 racing agents, and tells the rest who has it', async () => {
    for (const project of [newProject(), 'a.b *> ü', newProject()]) {
      await checkRace(everywhere(project));
    }
  });

  it('never refuses or checks by a state that another server has left behind', async () => {
    const [a, b, c] = everywhere();
    for (let round = 0; round < 10; round += 1) {
      const { claim } = await a.call('claims/acquire', { agent: 'ann', paths: ['src'] });
      const { blocked } = await b.call('claims/check', { agent: 'bob', files: ['src/a.ts'] });
      expect(blocked).toEqual([{ file: 'src/a.ts', claim }]);
      expect(await c.call('claims/release', { agent: 'ann' })).toEqual({ released: [claim.id] });
    }
  });

  it('does a request once, whichever servers it is sent to', async () => {
    const ats = everywhere();
    const input = { agent: 'ann', requestId: 'r1', title: 'once' };
    const answers = await Promise.all(ats.map((at) => at.call('tickets/create', input)));
    expect(answers).toEqual([answers[0], answers[0], answers[0]]);
    expect(await eventsAt(ats[2])).toHaveLength(1);
  });

  it('tells an assignee once that its paths are free, however many servers it asked', async () => {
    const ats = everywhere();
    const onEach = (name, input) => Promise.all(ats.map((at) => at.call(name, input)));
    await ats[0].call('claims/acquire', { agent: 'ann', paths: ['src'] });
    const ticket = { agent: 'ann', title: 't', paths: ['src'], assignee: 'bob' };
    await ats[0].call('tickets/create', ticket);
    await onEach('tickets/take', { agent: 'bob' });
    await ats[0].call('claims/release', { agent: 'ann' });
    // Each catches up, and then writes behind what that has made it queue.
    await onEach('claims/check', { agent: 'ann', files: ['src/a'] });
    await onEach('events/append', { agent: 'ann', events: [{ kind: 'app.later' }] });
    const { events } = await ats[0].call('events/list', { kinds: 'assignment.ready' });
    expect(events).toHaveLength(1);
  });

  it('gives a question once among them, and its reply to the asker on another', async () => {
    const [a, b, c] = everywhere();
    const asking = a.call('messages/send', {
      agent: 'ann',
      text: 'Why?',
      to: ['bob'],
      waitSeconds: 45,
    });
    const [{ subject }] = (await b.call('inbox/list', { for: 'bob', waitSeconds: 45 })).signals;
    const takes = await Promise.all([a, b, c].map((at) => at.call('inbox/take', { agent: 'bob' })));
    expect(takes.flatMap(({ signals }) => signals)).toMatchObject([{ summary: 'Why?' }]);
    await c.call('messages/send', { agent: 'bob', text: 'Because', replyTo: subject });
    expect((await asking).reply.text).toBe('Because');
  });

  it('continues a feed cursor and a consumer on another server', async () => {
    const [a, b, c] = everywhere();
    const append = (at, kind) => at.call('events/append', { agent: 'ann', events: [{ kind }] });
    const first = await a.follow({}, { path: '/events/stream' });
    await append(b, 'app.one');
    await first.next('feed.events');
    await append(a, 'app.two');
    const second = await c.follow(
      { lastEventId: first.all('feed.events')[0].id },
      { path: '/events/stream' },
    );
    expect((await second.next('feed.events')).data.events).toMatchObject([
      { offset: 2, kind: 'app.two' },
    ]);

    await b.call('events/commit', { consumer: 'ci', offset: 1 });
    expect((await c.call('events/list', { consumer: 'ci' })).events).toMatchObject([{ offset: 2 }]);
    expect(await eventsAt(c)).toHaveLength(2);
    expect(await c.refusal('events/list', { after: 3 })).toMatchObject({ code: 'cursor_ahead' });
  });

  it('resyncs a blackboard cursor from another server', async () => {
    const [a, b] = everywhere();
    const { epoch, cursor } = await a.call('blackboard/get');
    const stream = await b.follow({ epoch, after: cursor });
    await stream.next('blackboard.snapshot');
    expect(stream.events).toEqual(['stream.ready', 'stream.resync', 'blackboard.snapshot']);
  });

  it('gives ticket records that converge, in whatever order they are merged', async () => {
    const ats = everywhere();
    const streams = await Promise.all(ats.map((at) => at.follow({ follow: 'tickets' })));
    const { ticket } = await ats[0].call('tickets/create', { agent: 'ann', title: 'first' });
    const update = (at, index) =>
      at.call('tickets/update', { agent: 'ann', ticket: ticket.id, title: `title ${index}` });
    const last = (await Promise.all(ats.map(update))).find((answer) => answer.ticket.version === 4);
    for (const stream of streams)
      await stream.next('tickets.record', ({ data }) => data.version === 4);
    const records = streams.flatMap((stream) =>
      stream.all('tickets.record').map(({ data }) => data),
    );
    const newestMs = Math.max(...records.map(({ tsMs }) => tsMs));
    const newest = records.filter(({ tsMs }) => tsMs === newestMs).map(({ data }) => data);
    expect(newest).toEqual([last.ticket, last.ticket, last.ticket]);
  });

  it('ends a lease with one event, and grants a waiter on another server', async () => {
    const [a, b, c] = everywhere();
    await a.call('claims/acquire', { agent: 'ann', paths: ['src'], ttlSeconds: 0.3 });
    await b.call('claims/acquire', { agent: 'bob', paths: ['src'], waitSeconds: 20 });
    await c.call('claims/check', { agent: 'cy', files: ['x'] });
    const events = (await eventsAt(c)).filter(({ kind }) => kind.startsWith('claim.'));
    expect(events.map(({ kind }) => kind)).toEqual([
      'claim.granted',
      'claim.expired',
      'claim.granted',
    ]);
    expect(events[1].tsMs).toBeGreaterThanOrEqual(events[0].data.expiresAtMs + 50);
  });

  it("shows each server's peers on the others, with their signals and overlaps", async () => {
    const [a, b, c] = everywhere();
    const stream = await c.follow();
    await stream.next('blackboard.snapshot');
    const say = (intent) => a.call('peers/announce', { agent: 'ann', intent, paths: ['src'] });
    await say('reading');
    await say('reading');
    const { peer } = await say('editing');
    await expect.poll(() => peersAt(b)).toEqual([peer]);
    const bob = { agent: 'bob', intent: 'testing', paths: ['src/a.ts'] };
    expect((await b.call('peers/announce', bob)).overlaps).toMatchObject([
      { agents: ['ann', 'bob'] },
    ]);
    expect(await b.refusal('peers/heartbeat', { agent: 'ann', peer: peer.id })).toMatchObject({
      code: 'not_found',
      message: expect.stringContaining('another server'),
    });

    await a.call('peers/withdraw', { agent: 'ann' });
    await a.call('peers/detach', { agent: 'ann' });
    await stream.until(({ signals }) => signals.length >= 5);
    const ofAnn = stream.signals.filter(({ agent }) => agent === 'ann');
    expect(ofAnn.map(({ kind, summary }) => `${kind} ${summary}`)).toEqual([
      'peer.announced reading (src)',
      'peer.announced editing (src)',
      'peer.withdrew editing (src)',
      'peer.departed left the board',
    ]);
    expect(await peersAt(c)).toMatchObject([{ agent: 'bob' }]);

    await c.call('projects/remove', { agent: 'cy' });
    for (const at of [a, b]) await expect.poll(() => peersAt(at)).toEqual([]);
  });

  it.each(['before', 'after'])(
    'drops the old row of a client that is back through another server %s its socket closes',
    async (when) => {
      const ats = everywhere();
      const said = { agent: 'ann', name: 'task', intent: 'editing' };
      const old = await ats[0].multiplex();
      await old.call('peers/announce', said);
      await expect.poll(() => peersAt(ats[1])).toHaveLength(1);
      if (when === 'after') {
        old.close();
        await expect.poll(() => peersAt(ats[2])).toMatchObject([{ presence: 'departed' }]);
      }
      const { peer } = await ats[1].call('peers/announce', said);
      old.close();
      for (const at of ats) await expect.poll(() => peersAt(at)).toEqual([peer]);
    },
  );

  it('shares a peer that is larger than a NATS message, and the largest transaction', async () => {
    const [a, b] = everywhere();
    const paths = Array.from({ length: 700 }, (_, number) => `${number}/${'x'.repeat(900)}`);
    await a.call('peers/announce', { agent: 'ann', name: 'one', intent: 'wide', paths });
    const { peer } = await a.call('peers/announce', {
      agent: 'ann',
      name: 'two',
      intent: 'wide',
      paths,
    });
    await expect.poll(() => peersAt(b), { interval: 100 }).toEqual([peer]);

    const data = 'é'.repeat(449 * 1024);
    await a.call('events/append', { agent: 'ann', events: [{ kind: 'app.big', data }] });
    await b.call('events/list', { after: 1 });
    expect((await eventsAt(b))[0].data).toBe(data);
  });

  // Last, since the servers need a token from here on.
  it('takes a token or a session at once on every server, and ends it on every server', async () => {
    const project = newProject();
    const create = (at, role) =>
      at.call('tokens/create', { agent: 'ann', role, project: undefined });
    const admin = await create(everywhere(project)[0], 'admin');
    const [asAdmin] = everywhere(project, { authorization: `Bearer ${admin.secret}` });
    const { token, secret } = await create(asAdmin, 'read');
    const readers = everywhere(project, { authorization: `Bearer ${secret}` });
    for (const at of readers.toReversed()) expect(await eventsAt(at)).toEqual([]);

    // As behind one balancer, so that the cookie has one name.
    const host = { host: 'localhost' };
    const browser = { ...host, ...(await signIn(servers[0], secret, host)) };
    for (const server of servers.toReversed()) expect(await statusOf(server, browser)).toBe(200);
    await ask(servers[1], '/session/end', { body: '', headers: browser });
    for (const server of servers) await expect.poll(() => statusOf(server, browser)).toBe(401);

    await asAdmin.call('tokens/revoke', { agent: 'ann', id: token.id, project: undefined });
    for (const at of readers) {
      await expect.poll(async () => (await at.attempt('events/list')).status).toBe(401);
    }
  });
});
