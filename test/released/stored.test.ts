// What each release stored opens whole: all that it answered then is in what is answered now.
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { CARRIED_TOKENS } from '../../src/domain/tokens/restore.js';
import { restore } from '../../src/store/backup.js';
import { describeWithNats, managerAt, ownNats } from '../mesh/nats.js';
import { ownActor, temporaryFolder } from '../support/server.js';

const RELEASES = readdirSync('test/fixtures').filter((name) => name.startsWith('stored-by-'));

const pathOf = (release, name) => join('test/fixtures', release, name);
const thaw = (release, name) => gunzipSync(readFileSync(pathOf(release, `${name}.gz`)));
const storyOf = (release, store) => JSON.parse(thaw(release, `${store}-answers.json`));

function folderWith(release, store) {
  const folder = temporaryFolder();
  writeFileSync(join(folder, 'data.mdb'), thaw(release, `${store}.mdb`));
  copyFileSync(pathOf(release, 'format.json'), join(folder, 'format.json'));
  return folder;
}

/** Every message gets the sequence that it had, so one that was trimmed is sent and deleted. */
async function natsWith(release) {
  const { url } = await ownNats();
  const manager = await managerAt(url);
  for (const { config, messages } of JSON.parse(thaw(release, 'streams.json'))) {
    await manager.streams.add(config);
    const trimmed = { subject: config.subjects[0].replace('>', 'trimmed'), base64: '' };
    for (const message of messages) {
      const { subject, base64 } = message ?? trimmed;
      const { seq } = await manager.jetstream().publish(subject, Buffer.from(base64, 'base64'));
      if (!message) await manager.streams.deleteMessage(config.name, seq, false);
    }
  }
  return url;
}

async function open({ nowMs }, options) {
  const { call, ...server } = await ownActor('gateway', { nowMs, ...options });
  // As on the wire.
  return { ...server, call: async (...ask) => JSON.parse(JSON.stringify(await call(...ask))) };
}

async function expectWhole({ call, url }, { calls, queues, secrets }, epoch?) {
  for (const { name, input, answer } of calls) {
    const expected = epoch && answer.epoch ? { ...answer, epoch } : answer;
    expect(await call(name, input), `${name} ${JSON.stringify(input)}`).toMatchObject(expected);
  }
  for (const [project, waiting] of Object.entries(queues)) {
    expect((await call('blackboard/get', { project })).blackboard.waiting).toMatchObject(waiting);
    const statusOf = async (token, where = project) => {
      const headers = token && { authorization: `Bearer ${token}` };
      return (await fetch(`${url}/api/v1/tickets?project=${where}`, { headers })).status;
    };
    const { admin, reader, revoked } = secrets[project];
    const statuses = [[admin], [reader], [reader, 'late'], [revoked], []].map((ask) =>
      statusOf(...ask),
    );
    expect(await Promise.all(statuses)).toEqual([200, 200, 403, 401, 401]);
  }
}

/** New rows must not take the ids, fences or offsets of the stored ones. */
async function expectToCarryOn({ call }, { calls }) {
  const then = (read, project) =>
    calls.find(({ name, input }) => name === read && input.project === project).answer;
  for (const project of ['shop', 'cafe', 'late']) {
    const events = [{ kind: 'app.later' }];
    const { offsets } = await call('events/append', { project, agent: 'dee', events });
    expect(offsets).toEqual([then('events/list', project).lastOffset + 1]);
  }
  for (const project of ['shop', 'cafe']) {
    const who = { project, agent: 'dee' };
    const { claim } = await call('claims/acquire', { ...who, paths: ['later'] });
    const fences = then('claims/list', project).claims.map(({ fence }) => fence);
    expect(claim.fence).toBeGreaterThan(Math.max(...fences));
    const { ticket } = await call('tickets/create', { ...who, title: 'Later' });
    expect(then('tickets/list', project).tickets.map(({ id }) => id)).not.toContain(ticket.id);
    const rival = call('claims/acquire', { ...who, files: ['docs/a.md'] });
    await expect(rival).rejects.toMatchObject({ code: 'claim_conflict' });
  }
}

describe.each(RELEASES)('%s', (release) => {
  test('a store opens whole, and again once this build has saved it', async () => {
    const [story, data] = [storyOf(release, 'lone'), folderWith(release, 'lone')];
    const first = await open(story, { data });
    await expectWhole(first, story);
    await first.stop();
    const second = await open(story, { data });
    await expectWhole(second, story);
    await expectToCarryOn(second, story);
  });

  test('a backup is restored whole', async () => {
    const [story, data] = [storyOf(release, 'lone'), temporaryFolder()];
    await restore(pathOf(release, 'backup.jsonl.gz'), data, false, CARRIED_TOKENS);
    const server = await open(story, { data });
    await expectWhole(server, story, expect.any(String));
    await expectToCarryOn(server, story);
  });

  describeWithNats('on NATS', () => {
    test('a new server joins by the checkpoint, and an upgraded one goes on', async () => {
      const [story, nats] = [storyOf(release, 'replica'), await natsWith(release)];
      const [joined, upgraded] = await Promise.all(
        [temporaryFolder(), folderWith(release, 'replica')].map((data) =>
          open(story, { data, nats }),
        ),
      );
      await expectWhole(joined, story);
      await expectWhole(upgraded, story);
      await expectToCarryOn(upgraded, story);
    });
  });
});
