import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, it } from 'vitest';
import { projectAt } from '../support/http.js';
import { ownServer } from '../support/server.js';
import { checkRace, startWriters, untilComplete } from './load.js';
import { describeWithNats, managerAt, ownNats } from './nats.js';

async function freePorts(count) {
  const listeners = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(listeners.map((listener) => once(listener, 'listening')));
  const ports = listeners.map((listener) => listener.address().port);
  await Promise.all(listeners.map((listener) => once(listener.close(), 'close')));
  return ports;
}

describeWithNats('a NATS cluster of three nodes', () => {
  it('holds three replicas, gives a path to one agent, and loses no write when its leader is killed', async () => {
    const routes = (await freePorts(3)).map((port) => `nats://127.0.0.1:${port}`);
    const nodes = await Promise.all(
      routes.map((route, index) =>
        ownNats([
          '--name',
          `${index}`,
          '--cluster_name',
          'test',
          '--cluster',
          route,
          '--routes',
          routes.join(),
        ]),
      ),
    );
    const manager = await managerAt(nodes[0].url);
    const urls = nodes.map(({ url }) => url);
    const servers = await Promise.all(
      urls.map((url) => ownServer({ nats: { url, timeoutMs: 1_000 } })),
    );
    const ats = servers.map((server) => projectAt(server, 'shop'));

    await checkRace(servers.map((server) => projectAt(server, 'race')));

    const writers = startWriters(ats);
    await writers.untilMore(50);
    const { cluster, config } = await manager.streams.info('boardcast_journal');
    expect(config.num_replicas).toBe(3);
    await nodes[Number(cluster.leader)].kill();
    await writers.untilMore(50);
    await writers.stopAndCheck(ats);
    for (const at of ats) await untilComplete(at);
  });
});
