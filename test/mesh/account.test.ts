import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ownActor, temporaryFolder } from '../support/server.js';
import { eventsAt } from './load.js';
import { describeWithNats, managerAt, ownNats } from './nats.js';

const MB = 2 ** 20;
const [, DOCUMENTED] = /```text\n(permissions[^`]+)```/.exec(
  readFileSync('docs/several-machines.md', 'utf8'),
);

const append = (journal, data) =>
  journal.call('events/append', { agent: 'ann', events: [{ kind: 'app.step', data }] });

function natsWith(limits, permissions = '') {
  const file = join(temporaryFolder(), 'nats.conf');
  const user = `{ user: ann, password: secret\n${permissions} }`;
  writeFileSync(
    file,
    `accounts { A { jetstream { ${limits} }, users [${user}] } }\nno_auth_user: ann`,
  );
  return ownNats(['--config', file]);
}

describeWithNats('a NATS account', () => {
  it('that fills up refuses writes, and takes them again once it has room', async () => {
    const { url } = await natsWith('max_file: 1MB');
    const manager = await managerAt(url);
    await manager.streams.add({ name: 'other', subjects: ['other'] });
    await manager.jetstream().publish('other', Buffer.alloc(0.9 * MB));
    const journal = await ownActor('journal', { nats: { url, timeoutMs: 1_000 } });
    await append(journal, 'before');
    await expect(append(journal, 'x'.repeat(0.2 * MB))).rejects.toThrow('limits exceeded');

    await manager.streams.delete('other');
    await expect.poll(() => append(journal, 'after')).toEqual({ offsets: [2] });
    const joined = await ownActor('journal', { nats: url });
    expect(await eventsAt(joined)).toMatchObject([{ data: 'before' }, { data: 'after' }]);
  });

  it('stops a server that lacks a message which another has built on', async () => {
    const { url } = await natsWith('');
    const journal = await ownActor('journal', { nats: url });
    await append(journal, 'lost');
    await append(journal, 'built on it');
    await (await managerAt(url)).streams.deleteMessage('boardcast_journal', 2);
    const joined = await ownActor('journal', { nats: url });
    await expect(append(joined, 'next')).rejects.toThrow('lost message 2');
  });

  it('that requires sizes asks for the flag, and needs only the documented permissions', async () => {
    const { url } = await natsWith('max_file: 64MB, max_bytes_required: true', DOCUMENTED);
    const start = (maxBytes) => ownActor('journal', { nats: { url, maxBytes, timeoutMs: 1_000 } });
    await expect(start()).rejects.toThrow('give a size with --nats-max-bytes');
    await expect(start(1024 * MB)).rejects.toThrow('lower --nats-max-bytes');

    const journal = await start(16 * MB);
    const { streams } = await managerAt(url);
    const growUntilTrimmed = async () => {
      await append(journal, 'x'.repeat(0.2 * MB));
      return (await streams.getMessage('boardcast_journal', { seq: 2 })) === null;
    };
    await expect.poll(growUntilTrimmed, { interval: 20, timeout: 30_000 }).toBe(true);
  });

  it('whose stream is full to the last byte has it trimmed', async () => {
    const [{ url }, data] = [await natsWith(''), temporaryFolder()];
    const first = await ownActor('journal', { data, nats: url });
    for (const step of [1, 2, 3]) await append(first, `${step}`.repeat(10_000));
    await first.stop();
    const { streams } = await managerAt(url);
    const { state } = await streams.info('boardcast_journal');
    await streams.update('boardcast_journal', { max_bytes: state.bytes });
    const journal = await ownActor('journal', { data, nats: url });
    expect(await append(journal, 'fits')).toEqual({ offsets: [4] });
    expect(await eventsAt(await ownActor('journal', { nats: url }))).toHaveLength(4);
  });

  it('names a permission that is missing', async () => {
    const { url } = await natsWith('', DOCUMENTED.replace('STREAM.CREATE', 'STREAM.NOTHING'));
    await expect(ownActor('journal', { nats: url })).rejects.toThrow(
      'Permissions Violation for Publish to "$JS.API.STREAM.CREATE.boardcast_journal"',
    );
  });
});
