import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { projectAt } from '../support/http.js';
import { temporaryFolder } from '../support/server.js';
import { allTickets, keepDoing, wholeFeed } from './load.js';
import { boardcast, serveProcess } from './process.js';

const KILLS = process.env.SOAK ? 200 : 3;
const WRITERS = 8;
const PARTS = 3;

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

async function writeUntilKilled(server, api, round) {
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
  // Every tenth kill comes late enough to meet a checkpoint.
  await sleep(round % 10 === 9 ? 1_500 + Math.random() * 700 : Math.random() * 150);
  server.child.kill('SIGKILL');
  await Promise.all([load.stop(), server.ended]);
  return writes;
}

test(
  `${KILLS} kills lose no acknowledged write, split none and repeat none`,
  { timeout: KILLS * 30_000 },
  async () => {
    const data = temporaryFolder();
    let server = await serveProcess(data);
    const counts = new Map();
    let unanswered = 0;
    for (let round = 0; round < KILLS; round += 1) {
      const project = `round-${round}`;
      const writes = await writeUntilKilled(server, projectAt(server, project), round);
      server = await serveProcess(data);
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
