import { WebSocketServer } from 'ws';
import { Rival } from './rival.js';

const rival = new Rival();
const followers = new WebSocketServer({ noServer: true, perMessageDeflate: false });

rival.http.on('upgrade', (request, socket, head) => {
  if (!request.url?.startsWith('/events')) return;
  followers.handleUpgrade(request, socket, head, (follower) => {
    follower.on('error', () => {});
    follower.send(JSON.stringify(rival.ready));
  });
});

await rival.listen((message) => {
  const bytes = Buffer.from(JSON.stringify(message));
  for (const follower of followers.clients) follower.send(bytes, { binary: false });
});
