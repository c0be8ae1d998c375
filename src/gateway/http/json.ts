import { type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import { stringify } from '../../common/json-text.js';
import { parseJson } from '../../protocol/check.js';
import { BoardcastError, invalid } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';

const HEADERS = {
  'Content-Type': 'application/json; charset=utf-8',
  'Cache-Control': 'no-store',
  'X-Content-Type-Options': 'nosniff',
};

const utf8 = new TextDecoder('utf-8', { fatal: true });

export async function readJson(
  request: IncomingMessage,
  limitBytes = LIMITS.requestBytes,
): Promise<unknown> {
  const body = await readBody(request, limitBytes);
  return body.length === 0 ? {} : parseJson(decode(body), 'body');
}

export function sendRefusal(response: ServerResponse, error: BoardcastError): void {
  if (error.code === 'unauthorized') response.setHeader('WWW-Authenticate', 'Bearer');
  if (error.code === 'busy') response.setHeader('Retry-After', 1);
  sendJson(response, error.status, { error });
}

/** A string is JSON already. */
export function sendJson(response: ServerResponse, status: number, value: unknown): void {
  const body = typeof value === 'string' ? value : stringify(value);
  response.writeHead(status, { ...HEADERS, 'Content-Length': Buffer.byteLength(body) }).end(body);
}

/** Node gives an upgrade no response object, so its refusal is written by hand. */
export function refuseUpgrade(socket: Duplex, error: BoardcastError): void {
  const body = JSON.stringify({ error });
  const headers = { ...HEADERS, 'Content-Length': Buffer.byteLength(body), Connection: 'close' };
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
  const status = `HTTP/1.1 ${error.status} ${STATUS_CODES[error.status]}\r\n`;
  socket.end(`${status}${lines.join('')}\r\n${body}`, () => socket.destroy());
}

function readBody(request: IncomingMessage, limitBytes: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    // The rest of a body that is too large is read and dropped, so that its sender gets to hear why.
    request.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes <= limitBytes) chunks.push(chunk);
      else if (bytes - chunk.length <= limitBytes) reject(tooLarge(limitBytes));
    });
    request.on('end', () => resolve(Buffer.concat(chunks)));
    request.on('error', () => reject(invalid('body', 'was cut short')));
  });
}

function tooLarge(limit: number): BoardcastError {
  const size = limit < 2 ** 20 ? `${limit / 2 ** 10} KiB` : `${limit / 2 ** 20} MiB`;
  const message = `the request body is over the limit of ${size}`;
  return new BoardcastError('too_large', message, { limit });
}

function decode(body: Buffer): string {
  try {
    return utf8.decode(body);
  } catch {
    throw invalid('body', 'is not UTF-8');
  }
}
