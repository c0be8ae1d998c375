import { once } from 'node:events';
import { WebSocket } from 'ws';
import { LIMITS } from '../../src/protocol/limits.js';
import { type Board, type Cases, times } from './case.js';

/** A socket that parses nothing, and that subscribes to each of `follows` under a name of its own. */
async function subscriber(
  { client }: Board,
  name: number,
  follows: object[],
  awaited: string,
): Promise<WebSocket> {
  const socket = new WebSocket(`${client.url}/feed/ws`);
  await once(socket, 'open');
  let missing = follows.length;
  await new Promise<void>((resolve, reject) => {
    socket.on('error', reject).on('close', reject);
    socket.on('message', (frame: Buffer) => {
      if (frame.subarray(0, 48).includes(awaited) && --missing === 0) resolve();
    });
    for (const [at, follow] of follows.entries()) {
      socket.send(
        JSON.stringify({
          op: 'subscribe',
          sub: `${name}-${at}`,
          project: client.project,
          ...follow,
        }),
      );
    }
  });
  return socket;
}

/** Opens that many sockets at once, and drops them all when `use` is done. */
async function withCrowd(
  size: number,
  open: (index: number) => Promise<WebSocket>,
  use?: (sockets: WebSocket[]) => Promise<unknown>,
): Promise<void> {
  const sockets = await Promise.all(times(size, open));
  await use?.(sockets);
  for (const socket of sockets) socket.terminate();
}

export default {
  'bootstrap-a-crowd': {
    request: { usual: 20, limit: 1_000 },
    async prepare({ call }, _size, round) {
      if (round > 0) return;
      const tickets = times(500, (at) => ({ key: `k${at}`, title: 'T', body: 'x'.repeat(1_000) }));
      await call('tickets/import', { tickets });
    },
    send: (board, size) =>
      withCrowd(size, (at) => subscriber(board, at, [{ follow: 'tickets' }], 'tickets.synced')),
  },
  'large-patch-to-paused-sockets': {
    request: { usual: 100, limit: 2_000 },
    send(board, size, round) {
      const follows = [{ follow: 'blackboard', frames: 'patch' }];
      return withCrowd(
        size,
        (at) => subscriber(board, at, follows, 'blackboard.snapshot'),
        async (sockets) => {
          for (const socket of sockets.slice(1)) socket.pause();
          const heard = once(sockets[0] as WebSocket, 'message');
          await board.call('peers/announce', { intent: String(round).padEnd(300_000) });
          await heard;
          await board.call('peers/withdraw', {});
        },
      );
    },
  },
  'open-and-close-subscriptions': {
    request: { usual: 8, limit: 800 },
    send: (board, size) =>
      withCrowd(size, (socket) => {
        const follows = times(LIMITS.subscriptionsPerConnection, (at) => ({
          follow: 'events',
          kinds: `app.${socket}.${at}`,
        }));
        return subscriber(board, socket, follows, 'stream.ready');
      }),
  },
} satisfies Cases;
