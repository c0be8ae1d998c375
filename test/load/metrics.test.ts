import { expect, test } from 'vitest';
import { MANIFEST } from '../../src/common/package.js';
import { byName } from '../../src/contracts/threads.js';
import { readMetrics } from '../../src/load/metrics.js';
import { ACTORS } from '../../src/server/actors.js';
import { startSystem } from '../../src/server/server.js';

test('/metrics has what an operator alerts on, and no label from a caller', async ({
  onTestFinished,
}) => {
  const { server, system } = await startSystem(ACTORS, { port: 0 });
  onTestFinished(() => server.close());
  const post = (path, body) =>
    fetch(server.url + path, {
      method: 'POST',
      body: JSON.stringify({ project: 'secret', ...body }),
    });
  const scrape = async () => Object.fromEntries((await readMetrics(server)).values);
  const following = await fetch(`${server.url}/events?follow=blackboard&project=secret`);
  const acquire = (agent, more) =>
    post('/api/v1/claims/acquire', { agent, locks: ['secret'], ...more });
  await acquire('a');
  await post('/events/commit', { consumer: 'secret', offset: 0 });
  await acquire('b');
  await acquire('b', { mode: 'secret' });
  await post('/api/v1/secret/secret', {});
  const waiting = acquire('c', { waitSeconds: 45 });

  const calls = (outcome) =>
    `boardcast_calls_total{operation="claims/acquire",outcome="${outcome}"}`;
  await expect.poll(scrape).toMatchObject({
    [calls('ok')]: 1,
    [calls('claim_conflict')]: 1,
    [calls('invalid')]: 1,
    'boardcast_call_duration_seconds_bucket{operation="claims/acquire",le="+Inf"}': 3,
    boardcast_unanswered_calls: 1,
    boardcast_claim_waiters: 1,
    boardcast_longest_claim_queue: 1,
    boardcast_consumer_lag_events: 2,
    boardcast_store_bytes: expect.toSatisfy((bytes) => bytes > 0),
    boardcast_change_to_socket_seconds_count: expect.toSatisfy((count) => count > 0),
    [`boardcast_build_info{version="${MANIFEST.version}"}`]: 1,
  });

  await post('/api/v1/claims/release', { agent: 'a' });
  await waiting;
  await following.body.cancel();
  await system.crash('board');
  const after = await scrape();
  expect(after).toMatchObject({
    'boardcast_waiting_call_duration_seconds_count{operation="claims/acquire"}': 1,
    'boardcast_actor_restarts_total{actor="board"}': 1,
    'boardcast_actor_restarts_total{actor="journal"}': 0,
    boardcast_claim_waiters: 0,
  });
  expect(Object.keys(after).join()).not.toContain('secret');
});

test('threads are numbered within their kind, and an actor is its newest', () => {
  const threads = ['board', 'board', 'pool', 'pool'].map((kind, id) => ({ kind, id }));
  const names = Array.from(byName(threads), ([name, { id }]) => `${name} ${id}`);
  expect(names).toEqual(['board 1', 'pool-1 2', 'pool-2 3']);
});
