import { Server } from 'socket.io';
import { Rival } from './rival.js';

const rival = new Rival();
const io = new Server(rival.http, {
  transports: ['websocket'],
  perMessageDeflate: false,
  serveClient: false,
  // The writers' upgrades are not its own.
  destroyUpgrade: false,
});

io.on('connection', (follower) => follower.emit('m', rival.ready));

await rival.listen((message) => io.emit('m', message));
