import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { parseCookie, stringifySetCookie } from 'cookie';
import { TIMES } from '../../protocol/limits.js';

const PROXY_HEADERS = [
  'forwarded',
  'via',
  'x-forwarded-for',
  'x-forwarded-host',
  'x-forwarded-proto',
  'x-real-ip',
];

/** Never from a URL, which proxies and browsers record. */
export interface Credentials {
  token?: string | undefined;
  /** The secret of a browser's session, from its cookie. */
  session?: string | undefined;
  /** It came over loopback, perhaps, but not from this machine. */
  isProxied?: boolean;
}

export function credentialsOf(request: IncomingMessage): Credentials {
  const { headers } = request;
  // Any other scheme may be meant for a proxy in front.
  const token =
    /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1] ??
    // The only header of a WebSocket that a page can set.
    /(?:^|,) *bearer\.([^\s,]+)/.exec(headers['sec-websocket-protocol'] ?? '')?.[1];
  const session = headers.cookie && parseCookie(headers.cookie)[cookieName(headers)];
  return { token, session: session || undefined, isProxied: isProxied(request) };
}

/** The `Set-Cookie` header that signs a browser in or, without a session, out. */
export function cookieFor(headers: IncomingHttpHeaders, session?: string): string {
  // A strict cookie would never come back from there. A partitioned one does, and from no third site.
  const isCrossSite = headers['sec-fetch-site'] === 'cross-site';
  const isHttps = headers.origin?.startsWith('https:') || headers['x-forwarded-proto'] === 'https';
  return stringifySetCookie({
    name: cookieName(headers),
    value: session ?? '',
    maxAge: session === undefined ? 0 : TIMES.sessionMs / 1000,
    path: '/',
    httpOnly: true,
    secure: isCrossSite || isHttps,
    sameSite: isCrossSite ? 'none' : 'strict',
    partitioned: isCrossSite,
  });
}

/** A browser shares a host's cookies among its ports, and two servers must not swap theirs. */
function cookieName({ host = '' }: IncomingHttpHeaders): string {
  const port = /:(\d+)$/.exec(host)?.[1];
  return port ? `boardcast_${port}` : 'boardcast';
}

function isProxied({ headers, httpVersion }: IncomingMessage): boolean {
  // A bare `proxy_pass` of nginx adds no header of its own, and this is how it speaks.
  if (httpVersion === '1.0' && headers.connection === 'close') return true;
  return PROXY_HEADERS.some((name) => name in headers);
}
