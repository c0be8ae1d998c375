import { Server } from 'socket.io';
import { announcing, http, listen, ready } from './rival.js';

const io = new Server(http, {
  transports: ['websocket'],
  perMessageDeflate: false,
  serveClient: false,
  // The writers' upgrades are not its own.
  destroyUpgrade: false,
});
let cursor = 0;

io.on('connection', (follower) => follower.emit('m', ready(cursor)));

await listen(
  announcing((message) => {
    cursor += 1;
    io.emit('m', message);
  }),
);
