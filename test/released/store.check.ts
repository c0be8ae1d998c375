// The second promise, and the way back: each build opens what the other has stored.
import { cpSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ownNats } from '../mesh/nats.js';
import { temporaryFolder } from '../support/server.js';
import { operationsAt, released, today } from './builds.js';
import { OPTIONS, readAll, tell } from './story.js';

async function start(build, options) {
  const { startActor } = await build.entry('./testing');
  const actor = await startActor('gateway', { ...OPTIONS, ...options });
  // As on the wire, where a field that is undefined is no field.
  const call = async (name, input) => JSON.parse(JSON.stringify(await actor.call(name, input)));
  return { ...actor, call };
}

/** The story as a build stores it: after a stop, after a crash, and in a backup. */
async function storedBy(build) {
  const folder = mkdtempSync(join(tmpdir(), 'boardcast-test-'));
  const [stopped, crashed, backup] = ['stopped', 'crashed', 'backup.gz'].map((name) =>
    join(folder, name),
  );
  const server = await start(build, { data: stopped });
  const { call, clock, url } = server;
  const operations = await operationsAt(url);
  const told = await tell({ call, advance: clock.advance, operations });
  const answers = await readAll(call, operations);
  for (const file of ['data.mdb', 'format.json']) cpSync(join(stopped, file), join(crashed, file));
  await build.run(['backup', backup, '--url', url, '--token', told.secrets.admin]);
  await server.stop();
  return { ...told, operations, answers, nowMs: clock.now(), stopped, crashed, backup };
}

const stories = new Map();
beforeAll(async () => {
  await Promise.all(
    [released, today].map(async (build) => stories.set(build, await storedBy(build))),
  );
});

function copyOf(folder) {
  const data = temporaryFolder();
  cpSync(folder, data, { recursive: true });
  return data;
}

async function open(build, data, { nowMs }) {
  const server = await start(build, { data, nowMs });
  onTestFinished(server.stop);
  return server;
}

/** A restored store has a new epoch. */
const withoutEpochs = (answers) =>
  Object.fromEntries(
    Object.entries(answers).map(([read, answer]) => [read, { ...answer, epoch: 'any' }]),
  );

async function expectTokens(url, { admin, reader, revoked }) {
  const statusOf = async (token, project) => {
    const headers = token && { authorization: `Bearer ${token}` };
    return (await fetch(`${url}/api/v1/tickets?project=${project}`, { headers })).status;
  };
  const asked = [
    [admin, 'blog'],
    [reader, 'shop'],
    [reader, 'blog'],
    [revoked, 'shop'],
    [undefined, 'shop'],
  ];
  const statuses = await Promise.all(asked.map(([token, project]) => statusOf(token, project)));
  expect(statuses).toEqual([200, 200, 403, 401, 401]);
}

/** New rows must not take the ids, fences or offsets of the stored ones. */
async function expectToCarryOn({ call }, { answers }) {
  const who = { project: 'shop', agent: 'dee' };
  const { claims } = answers['claims/list {}'];
  const { offsets } = await call('events/append', { ...who, events: [{ kind: 'app.later' }] });
  expect(offsets).toEqual([answers['events/list {}'].lastOffset + 1]);
  const { claim } = await call('claims/acquire', { ...who, paths: ['later'] });
  expect(claim.fence).toBeGreaterThan(Math.max(...claims.map(({ fence }) => fence)));
  const { ticket } = await call('tickets/create', { ...who, title: 'Later' });
  expect(answers['tickets/list {}'].tickets.map(({ id }) => id)).not.toContain(ticket.id);
  const rival = call('claims/acquire', { ...who, files: ['docs/a.md'] });
  await expect(rival).rejects.toMatchObject({ code: 'claim_conflict' });
}

describe.each([
  ["today's build opens the released", released, today],
  ["the released build opens today's", today, released],
])('%s', (_, writer, reader) => {
  /** Today's answers may have more fields than the released ones, and differ in nothing else. */
  const expectAlike = (written, read, about?) => {
    const [newer, older] = reader === today ? [read, written] : [written, read];
    expect(newer, about).toMatchObject(older);
  };

  async function expectWhole(data, compared = (answers) => answers) {
    const story = stories.get(writer);
    const server = await open(reader, data, story);
    const answers = await readAll(server.call, stories.get(released).operations);
    expectAlike(compared(story.answers), compared(answers));
    for (const { name, input, answer } of story.receipts) {
      if (stories.get(reader).operations.has(name))
        expectAlike(answer, await server.call(name, input), name);
    }
    await expectTokens(server.url, story.secrets);
    await expectToCarryOn(server, story);
    await server.stop();
  }

  test('store, after a stop', () => expectWhole(copyOf(stories.get(writer).stopped)));

  test('store, after a crash, and its writer returns to all that both have stored', async () => {
    const story = stories.get(writer);
    const data = copyOf(story.crashed);
    await reader.run(['verify', '--data', data]);
    await expectWhole(data);

    const answers = await readAll((await open(writer, data, story)).call, story.operations);
    const grown = [
      'events/list {}',
      'tickets/list {}',
      'history/list {}',
      'claims/list {}',
      'consumers/list {}',
    ];
    for (const [read, answer] of Object.entries(story.answers)) {
      if (!grown.includes(read)) expect(answers[read], read).toEqual(answer);
    }
    for (const noun of ['tickets', 'claims']) {
      const [before, after] = [story.answers, answers].map((all) => all[`${noun}/list {}`][noun]);
      expect(after).toEqual([...before, expect.anything()]);
    }
  });

  test('backup', async () => {
    const data = temporaryFolder();
    await reader.run(['restore', stories.get(writer).backup, '--data', data]);
    await expectWhole(data, withoutEpochs);
  });
});

test("today's build joins the released build's board on NATS, from an empty folder", async () => {
  // Each server prunes its own copy when it likes, so nothing is old enough here.
  const board = { nats: (await ownNats()).url, retainMs: 86_400_000 };
  const old = await start(released, { ...board, data: temporaryFolder() });
  onTestFinished(old.stop);
  const { operations } = stories.get(released);
  const { secrets } = await tell({ call: old.call, advance: old.clock.advance, operations });
  const answers = await readAll(old.call, operations);
  await old.stop();

  const server = await start(today, { ...board, data: temporaryFolder(), nowMs: old.clock.now() });
  onTestFinished(server.stop);
  expect(await readAll(server.call, operations)).toMatchObject(answers);
  await expectTokens(server.url, secrets);
});

test("the story leaves something in each of today's lists, and has pruned events", () => {
  const { answers } = stories.get(today);
  const hasRows = (answer) =>
    Object.values(answer).some((it) => Array.isArray(it) && it.length > 0);
  const filled = Object.keys(answers).filter((read) => hasRows(answers[read]));
  const names = (reads) => new Set(reads.map((read) => read.split(' ')[0]));
  expect(names(filled), 'add a chapter to story.ts').toEqual(names(Object.keys(answers)));
  expect(answers['events/list {}'].events[0].offset).toBeGreaterThan(1);
});
