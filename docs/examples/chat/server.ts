import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { type ActorSystem, withOptions } from 'boardcast/actors';
import { Refusal, ROOM } from './contracts.js';

/** `POST /ROOM?author=NAME&text=TEXT` adds a line, and `GET /ROOM` follows the room. */
export async function serve(system: ActorSystem, port: number): Promise<Server> {
  const server = createServer((request, response) => {
    answer(system, request, response).catch((error: Error) => {
      if (response.headersSent) response.destroy();
      else response.writeHead(error instanceof Refusal ? 400 : 503).end(`${error.message}\n`);
    });
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return server;
}

async function answer(
  system: ActorSystem,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { pathname, searchParams } = new URL(request.url ?? '/', 'http://localhost');
  const gone = new AbortController();
  response.once('close', () => gone.abort());
  const room = withOptions(system.ref(ROOM, pathname.slice(1)), { signal: gone.signal });
  response.setHeader('content-type', 'text/plain; charset=utf-8');

  if (request.method === 'POST') {
    const author = searchParams.get('author') ?? 'somebody';
    const line = await room.post(author, searchParams.get('text') ?? '');
    return void response.end(`${JSON.stringify(line)}\n`);
  }
  response.flushHeaders();
  // A full socket stops this loop, and this loop stops the room's.
  await pipeline(async function* () {
    for await (const line of room.follow()) yield `${JSON.stringify(line)}\n`;
  }, response);
}
