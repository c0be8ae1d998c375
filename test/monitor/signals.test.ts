import { expect, test } from 'vitest';
import { pending, refusalOf, upTo } from '../support/calls.js';
import { ownActor } from '../support/server.js';

const linesOf = async (monitor, input) =>
  (await monitor.call('signals/list', input)).signals.map(
    ({ kind, agent, summary }) => `${kind} ${agent}: ${summary}`,
  );

test('a repeat, a renewal and a silent visit are no news', async () => {
  const monitor = await ownActor('monitor');
  const agent = 'a';
  for (const _ of upTo(2)) {
    await monitor.call('peers/announce', { agent, intent: 'parse', paths: ['src'] });
    const { claim } = await monitor.call('claims/acquire', { agent, paths: ['x'], intent: 'edit' });
    await monitor.call('claims/renew', { agent, claims: [claim.id] });
    await monitor.call('peers/attach', { agent: 'silent' });
    await monitor.call('peers/detach', { agent: 'silent' });
  }
  await monitor.call('peers/withdraw', { agent });
  await monitor.call('peers/detach', { agent });
  expect(await linesOf(monitor)).toEqual([
    'peer.announced a: parse (src)',
    'claim.granted a: edit (x)',
    'peer.withdrew a: parse (src)',
    'peer.departed a: left the board',
  ]);
});

test('announcements that share a pass are not merged into one signal', async () => {
  const monitor = await ownActor('monitor');
  const intents = upTo(50).map((at) => `intent ${at % 2}`);
  await Promise.all(
    intents.map((intent) => monitor.call('peers/announce', { agent: 'a', intent })),
  );
  expect(await linesOf(monitor)).toEqual(intents.map((intent) => `peer.announced a: ${intent}`));
});

test('a summary is one line of at most 200 characters', async () => {
  const monitor = await ownActor('monitor');
  await monitor.call('tickets/create', { agent: 'a', title: 'one\r\ntwo\u001b[2J' });
  await monitor.call('reviews/request', { agent: 'a', subject: 'x'.repeat(200) });
  await monitor.call('peers/announce', { agent: 'a', intent: '😀'.repeat(200) });
  const { signals } = await monitor.call('signals/list');
  expect(signals.map(({ summary }) => summary)).toEqual([
    'one two [2J',
    'x'.repeat(200),
    `${'😀'.repeat(99)}…`,
  ]);
});

test('a list for an agent holds what waits for it', async () => {
  const monitor = await ownActor('monitor');
  await monitor.call('reviews/request', { agent: 'a', subject: 'mine', reviewer: 'me' });
  await monitor.call('reviews/request', { agent: 'a', subject: 'not mine', reviewer: 'b' });
  await monitor.call('handovers/publish', { agent: 'a', note: 'over to you', to: 'me' });
  const events = [{ kind: 'app.ping', summary: 'hello', to: ['b', 'me'] }];
  await monitor.call('events/append', { agent: 'a', events });
  expect(await linesOf(monitor, { for: 'me' })).toEqual([
    'review.requested a: mine',
    'handover.published a: over to you',
    'app.ping a: hello',
  ]);
  const { epoch, next } = await monitor.call('signals/list', { for: 'me', limit: 2 });
  expect(await linesOf(monitor, { for: 'me', after: next, epoch })).toEqual(['app.ping a: hello']);
});

test('a wait ends with the first signal for the agent, or empty at its time', async () => {
  const monitor = await ownActor('monitor');
  const { epoch, cursor: after } = await monitor.call('signals/list');
  const wait = (agent) =>
    monitor.call('signals/list', { after, epoch, for: agent, waitSeconds: 9 });
  const [mine, nobodys] = [wait('me'), pending(wait('nobody'))];
  await monitor.call('signals/list');
  await monitor.call('reviews/request', { agent: 'a', subject: 'other' });
  await monitor.call('reviews/request', { agent: 'a', subject: 'mine', reviewer: 'me' });
  expect(await mine).toMatchObject({ cursor: '2', signals: [{ summary: 'mine', to: ['me'] }] });
  await monitor.clock.advance(8_999);
  expect(nobodys.outcome).toBeUndefined();
  await monitor.clock.advance(1);
  expect(await nobodys.ended).toEqual({ epoch, cursor: '2', signals: [] });
});

test('a wait that more signals pass at once than are kept is told so', async () => {
  // Short times let that many events fit one transaction.
  const monitor = await ownActor('monitor', { nowMs: 0 });
  const { epoch, cursor: after } = await monitor.call('signals/list');
  const refusal = refusalOf(monitor.call('signals/list', { after, epoch, waitSeconds: 9 }));
  await monitor.call('signals/list');
  const events = Array(10_001).fill({ kind: 'app.a', summary: 's' });
  await monitor.call('events/append', { agent: 'a', events });
  expect((await refusal).code).toBe('cursor_pruned');
});
