import { request } from 'node:http';
import { text } from 'node:stream/consumers';

/** A request with any path, header or body, which `fetch` would tidy up or refuse. */
export async function rawRequest({ url }, path, { method = 'GET', headers, body } = {}) {
  const response = await new Promise((resolve, reject) => {
    request(url, { path, method, headers }, resolve).on('error', reject).end(body);
  });
  const status = response.statusCode;
  if (!response.headers['content-type']?.includes('event-stream')) {
    return { status, body: JSON.parse(await text(response)) };
  }
  response.destroy();
  return { status };
}
