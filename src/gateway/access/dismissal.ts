import type { Connection } from '../fan-out/connection.js';
import type { FanOut } from '../fan-out/fan-out.js';

/**
 * Ends a connection if its grant has ended. Its streams stop at once, but it stays open until its
 * calls are answered: one of those may be the very call that made the first token.
 */
export function dismissIfDue(connection: Connection, fanOut: FanOut): void {
  const { ending } = connection.grant;
  if (ending === undefined || !connection.transport.isOpen) return;
  for (const subscription of connection.subscriptions) fanOut.unsubscribe(subscription);
  if (connection.isAnswering) return;
  connection.send({ event: 'stream.error', data: { code: 'unauthorized', message: ending } });
  connection.send({ event: 'stream.closing', data: { reason: ending } });
  connection.end();
}
