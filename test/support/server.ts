import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, onTestFinished } from 'vitest';
import { startServer } from '../../src/index.js';
import { ACTORS, onItsThread } from '../../src/server/actors.js';
import { startSystem } from '../../src/server/server.js';
import { startActor } from '../../src/testing/index.js';

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'boardcast-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A server on real threads, for one test. */
export async function ownServer(options = {}) {
  const server = await startServer({ port: 0, ...options });
  onTestFinished(() => server.close());
  return server;
}

/** As `ownServer`, with its supervisor at hand. */
export async function ownSystem(options = {}, systemOptions = {}) {
  const rows = ACTORS.map(onItsThread);
  const started = await startSystem(rows, { port: 0, ...options }, systemOptions);
  onTestFinished(() => started.server.close());
  return started;
}

let serverOfWorker;

/** A server on real threads, which serves file after file. Each test takes a project of its own. */
export function sharedServer() {
  const shared = { url: '' };
  beforeAll(async () => {
    shared.url = (await (serverOfWorker ??= startServer({ port: 0 }))).url;
  });
  return shared;
}

/** As `sharedServer`, for a file that sets options, or looks at all projects or connections. */
export function serverOfFile(options = {}) {
  const shared = { url: '' };
  beforeAll(async () => {
    const { url, close } = await startServer({ port: 0, ...options });
    shared.url = url;
    return close;
  });
  return shared;
}

/** One actor with a manual clock, for one test. The gateway is a whole server with such a clock. */
export async function ownActor(name, options = {}) {
  const actor = await startActor(name, options);
  onTestFinished(() => actor.stop());
  return actor;
}

export function newProject() {
  return `test-${randomUUID().slice(0, 8)}`;
}
