import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { connect as connectTcp, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { beforeAll, describe, it, onTestFinished } from 'vitest';
import { NATS_PROGRAM, NatsServer } from '../../bench/nats-server.js';
import { newProject, temporaryFolder } from '../support/server.js';

export function describeWithNats(name, tests) {
  if (NATS_PROGRAM) return describe(name, { timeout: 120_000 }, tests);
  const missing = `${name}: nats-server is not installed`;
  if (process.env.CI) return it(name, () => Promise.reject(new Error(missing)));
  console.warn(`${missing}, so these tests are skipped`);
  return it.skip(missing);
}

/** One NATS for a whole file. Each test takes a board of its own on it. */
export function sharedNats() {
  const shared = {
    url: '',
    newBoard: (options = {}) => ({ url: shared.url, board: newProject(), ...options }),
  };
  beforeAll(async () => {
    const folder = mkdtempSync(join(tmpdir(), 'boardcast-test-'));
    const nats = await NatsServer.start(folder);
    shared.url = nats.url;
    return () => nats.kill().then(() => rmSync(folder, { recursive: true, force: true }));
  });
  return shared;
}

export async function ownNats(flags = [], folder = temporaryFolder()) {
  const nats = await NatsServer.start(folder || undefined, flags);
  onTestFinished(() => nats.kill());
  return nats;
}

/** NATS as its operator sees it. */
export async function managerAt(url) {
  const connection = await connect({ servers: url });
  onTestFinished(() => connection.close());
  return jetstreamManager(connection, { checkAPI: false, timeout: 1_000 });
}

/** A TCP link to NATS that a test can cut, or make lose what NATS sends. */
export async function linkTo(url) {
  const sockets = new Set();
  const listener = createServer({ noDelay: true }, (near) => {
    if (link.isCut) return near.destroy();
    const far = connectTcp({ port: Number(new URL(url).port), host: '127.0.0.1', noDelay: true });
    for (const socket of [near, far]) {
      sockets.add(socket);
      socket.on('error', () => {}).on('close', () => (near.destroy(), far.destroy()));
    }
    const later = (send) => (link.delayMs > 0 ? setTimeout(() => send(), link.delayMs) : send());
    near.on('data', (bytes) => link.isSilent || later(() => far.write(bytes)));
    far.on('data', (bytes) => link.isSilent || link.isDeaf || later(() => near.write(bytes)));
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  const link = {
    url: `nats://127.0.0.1:${listener.address().port}`,
    delayMs: 0,
    isCut: false,
    /** Packets vanish both ways, with no close. */
    isSilent: false,
    /** What is sent arrives, and no answer does. */
    isDeaf: false,
    cut() {
      link.isCut = true;
      for (const socket of sockets) socket.destroy();
    },
    heal() {
      if (link.isSilent || link.isDeaf) link.cut();
      link.isCut = link.isSilent = link.isDeaf = false;
    },
  };
  onTestFinished(() => void (link.cut(), listener.close()));
  return link;
}
