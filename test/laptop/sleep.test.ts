import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Departures } from '../../src/board/departures.js';
import { BoardcastClient } from '../../src/client/index.js';
import { Leases } from '../../src/domain/claims/leases.js';
import { ManualClock } from '../../src/runtime/index.js';
import { startCommand } from '../cli/run.js';
import { ownActor, temporaryFolder } from '../support/server.js';

const HOUR_MS = 3_600_000;

/** Sleep stops the monotonic clock on Linux. On macOS it runs on, and timers fire late. */
class LaptopClock {
  #manual = new ManualClock(0);
  #timers = new Set();
  #aheadMs = { now: 0, monotonic: 0 };
  now = () => this.#manual.now() + this.#aheadMs.now;
  monotonic = () => this.#manual.monotonic() + this.#aheadMs.monotonic;

  after(delayMs, task) {
    const timer = { dueMs: this.monotonic() + delayMs };
    timer.set = () => {
      timer.cancel?.();
      const run = () => this.#timers.delete(timer) && task();
      timer.cancel = this.#manual.after(timer.dueMs - this.monotonic(), run);
    };
    timer.set();
    this.#timers.add(timer);
    return () => this.#timers.delete(timer) && timer.cancel();
  }

  sleep(system, forMs) {
    this.#aheadMs.now += forMs;
    if (system === 'macOS') this.#aheadMs.monotonic += forMs;
    for (const timer of this.#timers) timer.set();
  }

  async run(forMs) {
    for (let ranMs = 0; ranMs < forMs; ranMs += 500) {
      this.#manual.advance(500);
      for (let turn = 0; turn < 30; turn += 1) await Promise.resolve();
    }
  }
}

/** The timers of one claim or waiter, and the events that they write. */
async function leasing(table, fields) {
  const clock = new LaptopClock();
  const project = { name: 'p', claims: new Map(), waiters: new Map(), tickets: new Map() };
  const kinds = [];
  const submit = async ({ decide }) => {
    for (const { kind, data } of decide(project, { nowMs: clock.now() }).events ?? []) {
      kinds.push(kind);
      if (/expired|left/.test(kind)) project[table].delete('id');
      else project[table].set('id', data);
    }
  };
  const read = (_name, look) => look(project);
  const context = { clock, settings: {} };
  const leases = new Leases({
    context,
    projects: new Map(),
    write: submit,
    read,
    readLatest: read,
  });
  await leases.resume();
  const write = (expiresAtMs) => {
    project[table].set('id', { id: 'id', agent: 'a', ...fields, expiresAtMs });
    leases.applied({ project, events: [{ kind: 'claim.renewed', subject: 'id' }] });
  };
  const leftMs = () => project[table].get('id')?.expiresAtMs - clock.now();
  return { clock, kinds, write, leftMs };
}

describe.each(['Linux', 'macOS'])('a sleep on %s', (system) => {
  test.each([
    ['keeps what it had left', 100_000, 500_000],
    ['gets the grace of a restart', 590_000, 60_000],
  ])('a lease %s, shows it, and then ends', async (_what, usedMs, keptMs) => {
    const { clock, kinds, write, leftMs } = await leasing('claims', { fence: 1, ttlSeconds: 600 });
    write(600_000);
    await clock.run(usedMs);
    clock.sleep(system, HOUR_MS);
    await clock.run(1_000);
    // A pause counts as one tick of 500 ms.
    expect(leftMs()).toBeGreaterThanOrEqual(keptMs - 1_500);
    expect(leftMs()).toBeLessThanOrEqual(keptMs);
    await clock.run(leftMs() - 500);
    expect(kinds).toEqual(['claim.extended']);
    await clock.run(500);
    expect(kinds).toEqual(['claim.extended', 'claim.expired']);
  });

  test('a renewal that was being committed is not lost', async () => {
    const { clock, kinds, write } = await leasing('claims', { fence: 1, ttlSeconds: 3 });
    write(3_000);
    await clock.run(1_000);
    clock.sleep(system, HOUR_MS);
    write(4_000);
    await clock.run(2_500);
    expect(kinds).toEqual(['claim.extended']);
  });

  test('a place in the queue is kept', async () => {
    const { clock, kinds, write } = await leasing('waiters', {});
    write(61_000);
    await clock.run(50_000);
    clock.sleep(system, HOUR_MS);
    await clock.run(59_000);
    expect(kinds).toEqual(['wait.continued']);
    await clock.run(2_000);
    expect(kinds).toEqual(['wait.continued', 'wait.left']);
  });

  test('a server that keeps stalling still ends a lease that nobody renews', async () => {
    const { clock, kinds, write } = await leasing('claims', { fence: 1, ttlSeconds: 3 });
    write(3_000);
    for (let stalls = 0; stalls < 8; stalls += 1) {
      clock.sleep(system, 10_000);
      await clock.run(500);
    }
    expect(kinds.at(-1)).toBe('claim.expired');
  });

  test('it is no part of the silence after which a peer departs', async () => {
    const clock = new LaptopClock();
    let hasDeparted = false;
    new Departures(clock).add('peer', undefined, () => (hasDeparted = true));
    clock.sleep(system, HOUR_MS);
    await clock.run(599_000);
    expect(hasDeparted).toBe(false);
    await clock.run(1_000);
    expect(hasDeparted).toBe(true);
  });
});

test('after the clock steps back an hour, a 3 s lease ends after 3 s', async () => {
  const journal = await ownActor('journal');
  await journal.call('claims/acquire', { agent: 'a', paths: ['x'], ttlSeconds: 3 });
  await journal.clock.advance(-HOUR_MS);
  await journal.clock.advance(2_999);
  expect((await journal.call('claims/list')).claims).toHaveLength(1);
  await journal.clock.advance(1);
  expect((await journal.call('claims/list')).claims).toEqual([]);
});

test('after the clock steps back an hour, a quiet peer still turns idle', async () => {
  const { call, clock } = await ownActor('builder');
  await call('peers/announce', { agent: 'a', intent: 'i' });
  await clock.advance(-HOUR_MS);
  await clock.advance(60_000);
  expect((await call('blackboard/get')).blackboard.peers).toMatchObject([{ idle: true }]);
});

test('a restart on a clock that stepped back gives a lease no more than its length', async () => {
  const data = temporaryFolder();
  const first = await ownActor('journal', { data, nowMs: 2 * HOUR_MS });
  await first.call('claims/acquire', { agent: 'a', paths: ['x'], ttlSeconds: 3 });
  await first.stop();
  const second = await ownActor('journal', { data, nowMs: HOUR_MS });
  await second.clock.advance(3_000);
  expect((await second.call('claims/list')).claims).toEqual([]);
});

test('an agent that keeps asking keeps its place after the clock steps back', async () => {
  const journal = await ownActor('journal');
  await journal.call('claims/acquire', { agent: 'a', locks: ['x'] });
  const kinds = async () => (await journal.call('events/list')).events.map(({ kind }) => kind);
  for (let round = 0; round < 4; round += 1) {
    const input = { agent: 'b', locks: ['x'], waitSeconds: 45 };
    const refused = journal.call('claims/acquire', input).catch(({ code }) => code);
    await expect.poll(kinds).toHaveLength(2 + round);
    if (round === 0) await journal.clock.advance(-HOUR_MS);
    await journal.clock.advance(45_000);
    expect(await refused).toBe('claim_conflict');
  }
  expect(await kinds()).not.toContain('wait.left');
});

test('a server and `run` that are suspended for longer than the lease keep the lock', async () => {
  const words = ['dist/boardcast.cjs', 'serve', '--port', '0', '--data', temporaryFolder()];
  const server = spawn(process.execPath, words);
  onTestFinished(() => void server.kill('SIGKILL'));
  let said = '';
  for (const stream of [server.stdout, server.stderr]) stream.on('data', (text) => (said += text));
  await expect.poll(() => said).toMatch(/http:\/\/127\.0\.0\.1:\d+/);
  const [url] = said.match(/http:\/\/127\.0\.0\.1:\d+/);
  const { call } = new BoardcastClient({ url, project: 'p' });
  const kinds = async () => (await call('events/list', {})).events.map(({ kind }) => kind);
  const command = ['run', '--lock', 'x', '--ttl', '2s', '--', 'sh', '-c', 'echo on; exec sleep 60'];
  const { child, said: printed } = startCommand(command, { url, project: 'p' });
  await expect.poll(() => printed.stdout).toBe('on\n');

  for (const each of [child, server]) each.kill('SIGSTOP');
  await sleep(2_100);
  server.kill('SIGCONT');
  try {
    await expect.poll(async () => (await kinds()).at(-1)).toMatch(/extended|expired/);
  } finally {
    child.kill('SIGCONT');
  }
  await expect.poll(async () => (await kinds()).at(-1)).toMatch(/renewed|expired/);
  child.kill();
  await once(child, 'close');
  expect((await kinds()).at(-1)).toBe('claim.released');
});
