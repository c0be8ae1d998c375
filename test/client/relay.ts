import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';

/** A TCP relay in front of a server, whose network a test can break. */
export async function startRelay(target: string) {
  const sockets = new Set<Socket>();
  const listener = createServer((near) => {
    relay.connections += 1;
    if (relay.isDown) return near.destroy();
    const far = connect(Number(new URL(relay.target).port), '127.0.0.1');
    for (const socket of [near, far]) {
      sockets.add(socket);
      socket.on('error', () => {});
      socket.on('close', () => (near.destroy(), far.destroy()));
    }
    near.on('data', (bytes) => far.write(bytes));
    far.on('data', (bytes) => {
      if (relay.answersToLose > 0) {
        relay.answersToLose -= 1;
        near.destroy();
      } else if (!relay.isSilent) near.write(bytes);
    });
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');

  const relay = {
    url: `http://127.0.0.1:${(listener.address() as AddressInfo).port}`,
    target,
    connections: 0,
    isDown: false,
    isSilent: false,
    answersToLose: 0,
    cut() {
      relay.isDown = true;
      for (const socket of sockets) socket.destroy();
    },
    mend() {
      relay.isDown = false;
    },
  };
  onTestFinished(() => {
    relay.cut();
    listener.close();
  });
  return relay;
}
