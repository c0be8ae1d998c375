import type { IncomingHttpHeaders } from 'node:http';

const COOKIE_SECONDS = 30 * 24 * 3_600;

/** The token that a request carries. Never from its URL, which proxies and browsers record. */
export function secretOf(headers: IncomingHttpHeaders): string | undefined {
  // Any other scheme may be meant for a proxy in front.
  const bearer =
    /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1] ??
    // The only header of a WebSocket that a page can set.
    /(?:^|,) *bearer\.([^\s,]+)/.exec(headers['sec-websocket-protocol'] ?? '')?.[1];
  if (bearer !== undefined || headers.cookie === undefined) return bearer;
  const start = `${cookieName(headers)}=`;
  const cookies = headers.cookie.split(';').map((cookie) => cookie.trim());
  return cookies.find((cookie) => cookie.startsWith(start))?.slice(start.length) || undefined;
}

/** The `Set-Cookie` header that signs a browser in or, without a secret, out. */
export function cookieFor(headers: IncomingHttpHeaders, secret?: string): string {
  const lifetime = `Max-Age=${secret === undefined ? 0 : COOKIE_SECONDS}`;
  const cookie = `${cookieName(headers)}=${secret ?? ''}; Path=/; ${lifetime}`;
  // A strict cookie would never come back from there. This one does, and from no third site.
  if (headers['sec-fetch-site'] === 'cross-site') {
    return `${cookie}; HttpOnly; SameSite=None; Secure; Partitioned`;
  }
  const isSecure = headers.origin?.startsWith('https:') || headers['x-forwarded-proto'] === 'https';
  return `${cookie}; HttpOnly; SameSite=Strict${isSecure ? '; Secure' : ''}`;
}

/** A browser shares a host's cookies among its ports, and two servers must not swap theirs. */
function cookieName({ host = '' }: IncomingHttpHeaders): string {
  const port = /:(\d+)$/.exec(host)?.[1];
  return port ? `boardcast_${port}` : 'boardcast';
}
