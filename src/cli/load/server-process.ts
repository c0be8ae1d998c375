// The entry of a server that `ChildServer` starts.
import { messageOf } from '../../protocol/errors.js';
import type { ServerOptions } from '../../server/options.js';
import { startServer } from '../../server/server.js';
import type { Greeting } from './child-server.js';

// Ctrl-C reaches this process too, but its parent still has figures to read.
process.on('SIGINT', () => {});
const orphaned = new Promise((resolve) => process.once('disconnect', resolve));
const greet = (greeting: Greeting): unknown => process.connected && process.send?.(greeting);

try {
  const server = await startServer(JSON.parse(process.argv[2] ?? '{}') as ServerOptions);
  greet({ url: server.url });
  await Promise.race([orphaned, server.closed]);
  await server.close();
} catch (error) {
  greet({ failure: messageOf(error) });
}
if (process.connected) process.disconnect();
