import {
  BoardcastError,
  ERROR_STATUS,
  type ErrorBody,
  type ErrorCode,
} from '../protocol/errors.js';

/** Reads an HTTP answer that is no success. It may come from a proxy, or another program. */
export function refusalFromHttp(url: string, status: number, body: string): BoardcastError {
  const error = (jsonOrNothing(body) as { error?: Partial<ErrorBody> } | undefined)?.error;
  if (typeof error?.code === 'string' && typeof error.message === 'string') {
    return new BoardcastError(error.code, error.message, error.details);
  }
  const unambiguous: ErrorCode[] = ['unauthorized', 'forbidden', 'too_large', 'busy'];
  const code = unambiguous.find((each) => ERROR_STATUS[each] === status) ?? 'unavailable';
  return new BoardcastError(code, `${url} answered HTTP ${status}, but not as Boardcast does`);
}

/** What keeps a client from a server that may well be running, by error code. */
const OBSTACLES = [
  {
    obstacle: 'certificate',
    codes: /SELF_SIGNED_CERT|UNABLE_TO_VERIFY_LEAF|UNABLE_TO_GET_ISSUER|CERT_UNTRUSTED|INVALID_CA/,
    reason: "its certificate is not trusted; name its authority's file in NODE_EXTRA_CA_CERTS",
  },
  {
    obstacle: 'certificate',
    codes: /CERT_HAS_EXPIRED|CERT_NOT_YET_VALID/,
    reason: "its certificate is out of date, or this machine's clock is wrong",
  },
  {
    obstacle: 'certificate',
    codes: /CERT_ALTNAME_INVALID/,
    reason: 'its certificate is for another host name',
  },
  { obstacle: 'certificate', codes: /CERT_/, reason: 'its certificate was refused' },
  {
    obstacle: 'tls',
    codes: /^(EPROTO\b|ERR_SSL_)/,
    reason: 'the TLS handshake failed; the server may speak only http://',
  },
  {
    obstacle: 'permission',
    codes: /^(EPERM|EACCES|ERR_ACCESS_DENIED)\b/,
    reason: 'a sandbox or firewall forbids the connection; allow it there, or run this outside it',
  },
];

export function unreachable(url: string, cause: string): BoardcastError {
  const message = `cannot reach the server at ${url} (${cause})`;
  const known = OBSTACLES.find(({ codes }) => codes.test(cause));
  return new BoardcastError('unavailable', known ? `${message}: ${known.reason}` : message, {
    unreachable: true,
    ...(known && { obstacle: known.obstacle }),
  });
}

/** The error code of a network fault, such as ECONNREFUSED. */
export function causeOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return 'code' in error && typeof error.code === 'string' ? error.code : error.message;
}

/** Whether the same request may succeed later. */
export function isTransient(refusal: BoardcastError): boolean {
  return refusal.code === 'unavailable' || refusal.code === 'busy';
}

export function jsonOrNothing(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
