import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, onTestFinished } from 'vitest';
import { startServer } from '../../src/index.js';
import { ChildServer } from '../../src/load/child-server.js';
import { ACTORS, onItsThread } from '../../src/server/actors.js';
import { startSystem } from '../../src/server/server.js';
import { startActor } from '../../src/testing/index.js';

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'boardcast-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A server for one test, on that test's thread: five new threads would cost twenty times as much. */
export async function ownServer(options = {}) {
  const { server } = await startSystem(ACTORS, { port: 0, ...options });
  onTestFinished(() => server.close());
  return server;
}

/** A server on real threads, for one test, with its supervisor at hand. */
export async function ownSystem(options = {}, systemOptions = {}) {
  const rows = ACTORS.map(onItsThread);
  const started = await startSystem(rows, { port: 0, ...options }, systemOptions);
  onTestFinished(() => started.server.close());
  return started;
}

let serverOfWorker;

/**
 * A server that serves file after file. Each test takes a project of its own. It has its own
 * process, where no other test's sabotage reaches it, and where it adds nothing to the cost of a fork.
 */
export function sharedServer() {
  const shared = { url: '' };
  beforeAll(async () => {
    shared.url = (await (serverOfWorker ??= ChildServer.start())).url;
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
