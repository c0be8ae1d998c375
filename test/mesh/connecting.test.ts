import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import os from 'node:os';
import { join } from 'node:path';
import { nkeys } from '@nats-io/transport-node';
import { expect, it, onTestFinished, vi } from 'vitest';
import { natsSettings } from '../../src/server/nats-options.js';
import { ownActor, temporaryFolder } from '../support/server.js';
import { describeWithNats, ownNats } from './nats.js';

async function write(nats) {
  const journal = await ownActor('journal', { nats });
  await journal.call('tickets/create', { agent: 'ann', title: 'got through' });
  return (await journal.call('tickets/list')).tickets.at(-1).title;
}

function fileWith(text) {
  const file = join(temporaryFolder(), 'file');
  writeFileSync(file, text);
  return file;
}

/** As much of a JWT as NATS needs. */
function jwtOf(subject, issuer, nats) {
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  const claims = {
    iss: issuer.getPublicKey(),
    sub: subject.getPublicKey(),
    nats: { ...nats, version: 2 },
  };
  const signed = `${encode({ typ: 'JWT', alg: 'ed25519-nkey' })}.${encode(claims)}`;
  return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString('base64url')}`;
}

it.each([
  ['http://ann:secret@127.0.0.1', 'nats: must be nats://HOST:PORT'],
  [{ url: '127.0.0.1', board: 'a.b' }, 'nats.board'],
  [{ url: '127.0.0.1', replicas: 0 }, 'nats.replicas'],
  [{ url: '127.0.0.1', maxBytes: 512 }, 'nats.maxBytes'],
  [{ url: '127.0.0.1', caFile: 'no-such-file' }, 'nats.caFile'],
  [{ url: '127.0.0.1', certFile: 'package.json' }, 'together'],
])('refuses the NATS options %j by name', (options, message) => {
  expect(() => natsSettings(options, undefined)).toThrow(message);
});

it("keeps a server's name when its host's changes", () => {
  const data = join(temporaryFolder(), 'new');
  const name = () => natsSettings('127.0.0.1', data).serverName;
  const first = name();
  expect(first).toContain(os.hostname());
  const renamed = vi.spyOn(os, 'hostname').mockReturnValue('in-a-cafe');
  syncBuiltinESMExports();
  onTestFinished(() => (renamed.mockRestore(), syncBuiltinESMExports()));
  expect(natsSettings('127.0.0.1', temporaryFolder()).serverName).toContain('in-a-cafe');
  expect(name()).toBe(first);
});

describeWithNats('connecting to NATS', () => {
  it('takes a password from the URL or apart from it, and repeats no wrong one', async () => {
    const { port, url } = await ownNats(['--user', 'ann', '--pass', 'p@ss:word']);
    expect(await write(`nats://ann:p%40ss%3Aword@127.0.0.1:${port}`)).toBe('got through');
    expect(await write({ url, login: 'ann:p@ss:word' })).toBe('got through');
    await expect(write(`nats://ann:wrong@127.0.0.1:${port}`)).rejects.toMatchObject({
      message: `can't connect to NATS at 127.0.0.1:${port}: Authorization Violation`,
    });
  });

  it('takes a token, or an NKey file as Windows saves it', async () => {
    const { url } = await ownNats(['--auth', 'sesame']);
    expect(await write({ url, login: 'sesame' })).toBe('got through');

    const user = nkeys.createUser();
    const users = `authorization { users = [{ nkey: ${user.getPublicKey()} }] }`;
    const keyed = await ownNats(['--config', fileWith(users)]);
    const credentialsFile = fileWith(`\uFEFF${Buffer.from(user.getSeed()).toString()}\r\n`);
    expect(await write({ url: keyed.url, credentialsFile })).toBe('got through');
  });

  it('takes a .creds file', async () => {
    const [operator, user] = [nkeys.createOperator(), nkeys.createUser()];
    const [system, account] = [nkeys.createAccount(), nkeys.createAccount()];
    const free = { subs: -1, data: -1, payload: -1 };
    const limits = {
      ...free,
      conn: -1,
      mem_storage: -1,
      disk_storage: -1,
      streams: -1,
      consumer: -1,
    };
    const config = JSON.stringify(
      {
        operator: jwtOf(operator, operator, { type: 'operator' }),
        system_account: system.getPublicKey(),
        resolver: 'MEMORY',
        resolver_preload: {
          [system.getPublicKey()]: jwtOf(system, operator, { type: 'account' }),
          [account.getPublicKey()]: jwtOf(account, operator, { type: 'account', limits }),
        },
      },
      null,
      2,
    );
    const { url } = await ownNats(['--config', fileWith(config)]);
    const block = (name, text) => `-----BEGIN ${name}-----\r\n${text}\r\n------END ${name}------`;
    const credentialsFile = fileWith(
      [
        block('NATS USER JWT', jwtOf(user, account, { type: 'user', ...free })),
        block('USER NKEY SEED', Buffer.from(user.getSeed()).toString()),
      ].join('\r\n\r\n'),
    );
    expect(await write({ url, credentialsFile })).toBe('got through');
    await expect(write({ url, credentialsFile: fileWith('hello') })).rejects.toThrow(
      'holds neither',
    );
  });

  it('speaks TLS with a client certificate, and trusts no stranger', async () => {
    const [certFile, keyFile] = [fileWith(''), fileWith('')];
    const request =
      'req -x509 -newkey rsa:2048 -nodes -days 1 ' +
      '-subj /CN=test -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', [...request.split(' '), '-out', certFile, '-keyout', keyFile], {
      stdio: 'ignore',
    });
    const { port } = await ownNats([
      '--tlsverify',
      '--tlscert',
      certFile,
      '--tlskey',
      keyFile,
      '--tlscacert',
      certFile,
    ]);
    const url = `tls://127.0.0.1:${port}`;
    expect(await write({ url, caFile: certFile, certFile, keyFile })).toBe('got through');
    await expect(write({ url, certFile, keyFile })).rejects.toThrow('certificate');
  });

  it('says what is wrong with a NATS that cannot hold the board', async () => {
    const plain = await ownNats([], '');
    await expect(write(plain.url)).rejects.toThrow('without JetStream');
    await expect(write(`tls://127.0.0.1:${plain.port}`)).rejects.toThrow('tls');
    await plain.kill();
    await expect(write(plain.url)).rejects.toThrow('connection refused');
    const small = await ownNats(['--config', fileWith('max_payload: 64KB')]);
    await expect(write(small.url)).rejects.toThrow('max_payload');
    await expect(write({ url: (await ownNats()).url, replicas: 3 })).rejects.toThrow('cluster');
  });
});
