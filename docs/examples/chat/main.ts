import type { AddressInfo } from 'node:net';
import { startActors } from 'boardcast/actors';
import { moderators, rooms } from './children.js';
import { serve } from './server.js';

const system = await startActors([moderators, rooms], { onEvent: console.error });
const server = await serve(system, Number(process.env.PORT ?? 8080));
const { port } = server.address() as AddressInfo;
console.log(`Follow a room:  curl -N http://127.0.0.1:${port}/lobby`);
console.log(`Post to it:     curl -X POST 'http://127.0.0.1:${port}/lobby?author=ann&text=hello'`);
throw await system.closed;
