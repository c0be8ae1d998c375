// A process, and not a thread: the server that `ChildServer` starts.
import type { Greeting } from '../src/load/child-server.js';
import { messageOf } from '../src/protocol/errors.js';
import type { ServerOptions } from '../src/server/options.js';
import { startServer } from '../src/server/server.js';

// A signal to the group reaches this process too, but its parent still has figures to read.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});
const orphaned = new Promise((resolve) => process.once('disconnect', resolve));
const greet = (greeting: Greeting): unknown => process.connected && process.send?.(greeting);

async function serve(options: ServerOptions): Promise<void> {
  const server = await startServer(options);
  greet({ url: server.url });
  await Promise.race([orphaned, server.closed]);
  await server.close();
}

void serve(JSON.parse(process.argv[2] ?? '{}') as ServerOptions)
  .catch((error: unknown) => greet({ failure: messageOf(error) }))
  .finally(() => process.connected && process.disconnect());
