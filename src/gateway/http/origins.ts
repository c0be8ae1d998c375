import type { IncomingHttpHeaders } from 'node:http';
import { BoardcastError } from '../../protocol/errors.js';
import { isLoopback } from '../../runtime/loopback.js';

/** Keeps out web pages of other sites, and those that point a name of their own at loopback. */
export function refuseForeign({ host = '', origin }: IncomingHttpHeaders): void {
  const asked = urlOf(`http://${host}`);
  if (!asked || !isLoopback(asked.hostname)) throw foreign('Host', host);
  if (origin === undefined) return;
  const page = urlOf(origin);
  const isOwn = page?.protocol === 'http:' && isLoopback(page.hostname) && page.port === asked.port;
  if (!isOwn) throw foreign('Origin', origin);
}

function urlOf(text: string): URL | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url?.username === '' ? url : undefined;
}

function foreign(header: string, value: string): BoardcastError {
  return new BoardcastError('forbidden', `the ${header} ${JSON.stringify(value)} is not allowed`);
}
