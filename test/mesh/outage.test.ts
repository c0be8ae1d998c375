import { expect, it, onTestFinished } from 'vitest';
import { ChildServer } from '../../src/load/child-server.js';
import { projectAt } from '../support/http.js';
import { ownActor, ownServer, temporaryFolder } from '../support/server.js';
import { boardAt, eventsAt, insist, startWriters, untilComplete } from './load.js';
import { describeWithNats, linkTo, sharedNats } from './nats.js';

const timeoutMs = 1_000;
const peersAt = async (at) => (await boardAt(at)).peers;

describeWithNats('a board that loses a part', () => {
  const nats = sharedNats();

  it('loses no acknowledged write when a server is killed under load', async () => {
    const board = nats.newBoard({ timeoutMs });
    const doomed = { data: temporaryFolder(), nats: { ...board, serverName: 'doomed' } };
    const [child, ...others] = await Promise.all([
      ChildServer.start(doomed),
      ownServer({ nats: board }),
      ownServer({ nats: board }),
    ]);
    onTestFinished(() => child.kill());
    const [a, b, c] = [child, ...others].map((server) => projectAt(server, 'shop'));
    const said = (agent) => ({ agent, name: 'task', intent: 'editing' });
    await a.call('peers/announce', said('ann'));
    await a.call('peers/announce', said('bob'));
    for (const at of [b, c]) await expect.poll(() => peersAt(at)).toHaveLength(2);

    const writers = startWriters([a, b, c]);
    await writers.untilMore(30);
    await child.kill();
    const { peer } = await b.call('peers/announce', said('bob'));
    await writers.untilMore(30);
    await writers.stopAndCheck([b, c]);
    const rows = expect.arrayContaining([
      peer,
      expect.objectContaining({ agent: 'ann', presence: 'departed' }),
    ]);
    for (const at of [b, c]) {
      await expect
        .poll(() => boardAt(at))
        .toMatchObject({
          complete: false,
          sources: { 'server doomed': { ok: false } },
          peers: rows,
        });
      expect(await peersAt(at)).toHaveLength(2);
    }

    const back = projectAt(await ownServer(doomed), 'shop');
    await writers.stopAndCheck([b, c, back]);
    for (const at of [b, c, back]) await untilComplete(at);
    await expect.poll(() => boardAt(back)).toEqual(await boardAt(b));
  });

  it('serves reads and presence while a link is cut, and catches up when it heals', async () => {
    const board = nats.newBoard({ timeoutMs });
    const link = await linkTo(nats.url);
    const far = { data: temporaryFolder(), nats: { ...board, url: link.url, serverName: 'far' } };
    const servers = await Promise.all([far, { nats: board }, { nats: board }].map(ownServer));
    const [a, b, c] = servers.map((server) => projectAt(server, 'shop'));
    const step = (requestId) => ({ agent: 'ann', requestId, events: [{ kind: 'app.step' }] });
    await insist(a, 'events/append', step('before'));
    await a.call('peers/announce', { agent: 'ann', intent: 'before' });
    await expect.poll(() => peersAt(b)).toHaveLength(1);
    const feed = await a.follow({}, { path: '/events/stream' });

    link.isSilent = true;
    await expect
      .poll(() => boardAt(a))
      .toMatchObject({
        complete: false,
        sources: { nats: { ok: false }, presence: { ok: false } },
      });
    link.cut();
    await insist(b, 'events/append', step('during'));
    await c.call('peers/announce', { agent: 'cy', intent: 'during' });
    await a.call('peers/announce', { agent: 'ann', intent: 'during' });
    expect(await eventsAt(a)).toHaveLength(1);
    for (const [name, input] of [
      ['events/append', step('refused')],
      ['claims/check', { agent: 'ann', files: ['a.ts'] }],
      ['claims/release', { agent: 'ann', claim: 'none' }],
      ['events/list', { after: 2 }],
    ]) {
      expect(await a.refusal(name, input)).toMatchObject({ status: 503, code: 'unavailable' });
    }
    await expect.poll(() => boardAt(b)).toMatchObject({ sources: { 'server far': { ok: false } } });
    expect((await peersAt(b)).find(({ agent }) => agent === 'ann').presence).toBe('departed');

    link.heal();
    expect((await feed.next('feed.events')).data.events).toMatchObject([{ offset: 2 }]);
    for (const at of [a, b, c]) await untilComplete(at);
    const shown = async (at) =>
      (await peersAt(at)).map((peer) => [peer.presence, peer.announcements[0].intent]);
    for (const at of [a, b, c]) {
      await expect
        .poll(() => shown(at))
        .toEqual([
          ['attached', 'during'],
          ['attached', 'during'],
        ]);
    }

    link.isDeaf = true;
    expect(await a.refusal('events/append', step('unanswered'))).toMatchObject({ status: 503 });
    link.heal();
    expect((await insist(a, 'events/append', step('unanswered'))).body).toEqual({ offsets: [3] });
    expect(await eventsAt(a)).toHaveLength(3);
  });

  it('starts without NATS on what it has, and gives leases their grace after an outage', async () => {
    const link = await linkTo(nats.url);
    const options = { data: temporaryFolder(), nats: nats.newBoard({ url: link.url, timeoutMs }) };
    let journal = await ownActor('journal', options);
    const kinds = async () => (await journal.call('events/list')).events.map(({ kind }) => kind);
    const check = () => journal.call('claims/check', { agent: 'bob', files: ['a.ts'] });
    const { claim } = await journal.call('claims/acquire', { agent: 'ann', paths: ['a.ts'] });

    link.isSilent = true;
    await journal.clock.advance(700_000);
    await expect(check()).rejects.toMatchObject({ code: 'unavailable' });
    link.heal();
    await expect.poll(kinds).toEqual(['claim.granted', 'claim.extended']);
    const expiresAtMs = journal.clock.now() + 60_000;
    expect(await check()).toMatchObject({ blocked: [{ claim: { id: claim.id, expiresAtMs } }] });

    await journal.stop();
    link.cut();
    journal = await ownActor('journal', { ...options, nowMs: expiresAtMs + 5_000 });
    expect((await journal.call('claims/list')).claims).toHaveLength(1);
    link.heal();
    await expect.poll(kinds).toEqual(['claim.granted', 'claim.extended', 'claim.extended']);
  });

  it('lets no server end a lease before it has run out by the slowest clock', async () => {
    const board = nats.newBoard({ clockSkewMs: 5_000 });
    const slow = await ownActor('journal', { nats: board });
    const fast = await ownActor('journal', { nats: board, nowMs: slow.clock.now() + 5_000 });
    const blocked = async () =>
      (await fast.call('claims/check', { agent: 'bob', files: ['a'] })).blocked;
    await slow.call('claims/acquire', { agent: 'ann', paths: ['a'], ttlSeconds: 10 });
    expect(await blocked()).toHaveLength(1);
    await fast.clock.advance(9_999);
    for (let look = 0; look < 3; look += 1) expect(await blocked()).toHaveLength(1);
    await fast.clock.advance(1);
    await expect.poll(blocked).toEqual([]);
  });

  it('lets a distant server write while a near one never pauses', async () => {
    const board = nats.newBoard();
    const link = await linkTo(nats.url);
    const near = await ownActor('journal', { nats: board });
    const far = await ownActor('journal', { nats: { ...board, url: link.url } });
    link.delayMs = 10;
    const append = (journal) =>
      journal.call('events/append', { agent: 'ann', events: [{ kind: 'app.x' }] });
    let isFarDone = false;
    const flood = (async () => {
      for (let count = 0; count < 2_000 && !isFarDone; count += 1) await append(near);
      return isFarDone;
    })();
    for (let count = 0; count < 3; count += 1) await append(far);
    isFarDone = true;
    expect(await flood).toBe(true);
  });
});
