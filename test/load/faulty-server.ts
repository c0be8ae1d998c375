import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import { WebSocketServer } from 'ws';

/**
 * Just enough of a server for the load tool. `copies` says how often a follower is sent a signal,
 * and no change is answered or sent until `holdUntil` of them have come.
 */
export async function faultyServer({ copies = () => 1, holdUntil = 0 } = {}) {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  await once(server, 'listening');
  onTestFinished(() => server.close());
  const followers = [];
  const pongs = [];
  const held = [];
  let cursor = 0;
  let changes = 0;

  const send = (socket, message) => socket.send(JSON.stringify(message));
  const broadcast = (summary) => {
    const signals = [{ cursor: String(++cursor), kind: 'peer.announced', summary }];
    const message = { event: 'blackboard.signals', id: `e.${cursor}`, data: { signals } };
    for (const [follower, socket] of followers.entries()) {
      const count = copies({ follower, cursor, socket });
      for (let copy = 0; copy < count; copy += 1) send(socket, message);
    }
  };

  server.on('connection', (socket, request) => {
    socket.on('error', () => {});
    if (request.url.startsWith('/events')) {
      followers.push(socket);
      socket.on('pong', (payload) => pongs.push(String(payload)));
      socket.ping('there?');
      return send(socket, { event: 'stream.ready', data: { cursor: String(cursor) } });
    }
    socket.on('message', (text) => {
      const { call, name, input } = JSON.parse(text);
      const isChange = name === 'peers/announce' && input.intent !== 'waiting';
      held.push(() => {
        if (isChange) broadcast(input.intent);
        send(socket, { event: 'call.result', data: { call, result: { cursor: String(cursor) } } });
      });
      if (!isChange || ++changes >= holdUntil) for (const release of held.splice(0)) release();
    });
  });
  return { url: `http://127.0.0.1:${server.address().port}`, pongs };
}
