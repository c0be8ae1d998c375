import { rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { projectAt } from '../support/http.js';
import { temporaryFolder } from '../support/server.js';
import { allTickets, keepDoing, wholeFeed } from './load.js';
import { boardcast, serveProcess } from './process.js';

const KILLS = process.env.SOAK ? 200 : 3;
const WRITERS = 8;
const PARTS = 3;
const NODE_OPTIONS = `--require ${JSON.stringify(resolve('test/faults/kill-in-checkpoint.cjs'))}`;

/** Each is one transaction of several events, all of which bear its name. */
function writeOf(requestId, n) {
  const parts = Array.from({ length: PARTS }, (_, part) => `${requestId}/${part}`);
  const common = { agent: 'ann', requestId };
  return n % 2 === 0
    ? ['tickets/import', { ...common, tickets: parts.map((title) => ({ key: title, title })) }]
    : [
        'events/append',
        { ...common, events: parts.map((title) => ({ kind: 'app.part', data: { title } })) },
      ];
}

/** How many events of each write the feed holds. Its tickets must be just those of the feed. */
async function storedParts(api) {
  const events = await wholeFeed(api);
  expect(events.map(({ offset }) => offset)).toEqual(events.map((_event, index) => index + 1));
  const created = events.filter(({ kind }) => kind === 'ticket.created').map(({ data }) => data);
  expect(await allTickets(api)).toEqual(created);
  const parts = new Map();
  for (const { data } of events) {
    const [requestId] = data.title.split('/');
    parts.set(requestId, (parts.get(requestId) ?? 0) + 1);
  }
  return parts;
}

const wholly = (writes) => new Map(writes.map(({ input }) => [input.requestId, PARTS]));

async function killAtRandom(server) {
  await sleep(Math.random() * 150);
  server.child.kill('SIGKILL');
  await server.ended;
}

async function killInCheckpoint(server, project, killFile) {
  writeFileSync(killFile, project);
  const { signal, stderr } = await server.ended;
  rmSync(killFile);
  expect(signal).toBe('SIGKILL');
  expect(stderr).toMatch(new RegExp(`killed in the checkpoint of .*${project}\\b`));
}

async function writeUntilKilled(api, kill) {
  const writes = [];
  const load = keepDoing(
    Array.from({ length: WRITERS }, () => async (n) => {
      const [name, input] = writeOf(`w${n}`, n);
      const write = { name, input, outcome: undefined };
      writes.push(write);
      write.outcome = await api.attempt(name, input).catch(() => undefined);
      return write.outcome !== undefined;
    }),
  );
  await expect.poll(() => writes.length).toBeGreaterThan(2 * WRITERS);
  await kill();
  await load.stop();
  return writes;
}

test(
  `${KILLS} kills, one in three during a checkpoint, lose no acknowledged write, split none and repeat none`,
  { timeout: KILLS * 30_000 },
  async () => {
    const data = temporaryFolder();
    const env = { NODE_OPTIONS, KILL_FILE: join(temporaryFolder(), 'kill') };
    let server = await serveProcess(data, env);
    const counts = new Map();
    let unanswered = 0;
    for (let round = 0; round < KILLS; round += 1) {
      const project = `round-${round}`;
      const writes = await writeUntilKilled(projectAt(server, project), () =>
        round % 3 === 1 ? killInCheckpoint(server, project, env.KILL_FILE) : killAtRandom(server),
      );
      server = await serveProcess(data, env);
      const api = projectAt(server, project);

      const answered = writes.filter(({ outcome }) => outcome);
      const open = writes.filter(({ outcome }) => !outcome);
      unanswered += open.length;
      expect(new Set(answered.map(({ outcome }) => outcome.status))).toEqual(new Set([200]));
      const stored = await storedParts(api);
      const survivors = open.filter(({ input }) => stored.has(input.requestId));
      expect(stored).toEqual(wholly([...answered, ...survivors]));

      for (const { name, input, outcome } of [...answered.slice(-WRITERS), ...open]) {
        const answer = await api.call(name, input);
        if (outcome) expect(answer).toEqual(outcome.body);
      }
      expect(await storedParts(api)).toEqual(wholly(writes));
      counts.set(project, writes.length);
    }

    expect(unanswered).toBeGreaterThan(0);
    for (const [project, count] of counts) {
      expect((await storedParts(projectAt(server, project))).size).toBe(count);
    }
    expect(await boardcast('verify', '--data', data)).toMatchObject({ code: 0 });
  },
);
