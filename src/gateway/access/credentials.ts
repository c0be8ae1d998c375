import { randomUUID } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';

const COOKIE_SECONDS = 30 * 24 * 3_600;

export interface Credentials {
  secret?: string | undefined;
  /** Only of a cookie. It is empty in one that an older release set, which holds just the token. */
  session?: string;
}

/** The token that a request carries. Never from its URL, which proxies and browsers record. */
export function credentialsOf(headers: IncomingHttpHeaders): Credentials {
  // Any other scheme may be meant for a proxy in front.
  const bearer =
    /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1] ??
    // The only header of a WebSocket that a page can set.
    /(?:^|,) *bearer\.([^\s,]+)/.exec(headers['sec-websocket-protocol'] ?? '')?.[1];
  if (bearer !== undefined || headers.cookie === undefined) return { secret: bearer };
  const start = `${cookieName(headers)}=`;
  const cookies = headers.cookie.split(';').map((cookie) => cookie.trim());
  const value = cookies.find((cookie) => cookie.startsWith(start))?.slice(start.length);
  const [secret, session = ''] = value?.split('~') ?? [];
  return secret ? { secret, session } : {};
}

/** The `Set-Cookie` header that signs a browser in or, without a secret, out. */
export function cookieFor(headers: IncomingHttpHeaders, secret?: string): string {
  const lifetime = `Max-Age=${secret === undefined ? 0 : COOKIE_SECONDS}`;
  const value = secret === undefined ? '' : `${secret}~${randomUUID()}`;
  const cookie = `${cookieName(headers)}=${value}; Path=/; ${lifetime}`;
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
