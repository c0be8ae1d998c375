// How long an HTTP client may keep the server waiting. Streams have a sweep of their own.
import type { ServerOptions, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

/** Node counts from the connect, so these also end a connection that never sends a byte. */
export function timeoutsFor(timeoutMs: number): ServerOptions {
  return {
    headersTimeout: timeoutMs,
    requestTimeout: 2 * timeoutMs,
    connectionsCheckingInterval: Math.ceil(timeoutMs / 6),
    // Longer than most clients and proxies keep a connection, so that it is they who close it.
    keepAliveTimeout: Math.ceil((timeoutMs * 13) / 6),
  };
}

/** Node has no limit for an answer that isn't read. One that is slow to come is left alone. */
export function dropIfUnread(response: ServerResponse, timeoutMs: number): void {
  response.setTimeout(timeoutMs).on('timeout', dropIfStuck);
}

function dropIfStuck(socket: Socket): void {
  if (socket.writableLength > 0) socket.destroy();
}
