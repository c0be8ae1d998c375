import { requestHttp } from '#transport';
import type { Fields } from '../protocol/json.js';
import { routeOf } from '../protocol/routes.js';
import type { Send, Settings } from './calls.js';
import { causeOf, jsonOrNothing, refusalFromHttp, unreachable } from './refusal.js';

export function headersOf({ token }: { token?: string | undefined }): Record<string, string> {
  return token === undefined ? {} : { authorization: `Bearer ${token}` };
}

export function sendOverHttp(settings: Settings): Send {
  return async (name, input, signal) => {
    const { method, path } = routeOf(name);
    const headers = headersOf(settings);
    const url = settings.url + path + (method === 'GET' ? queryOf(input) : '');
    const body = method === 'GET' ? undefined : JSON.stringify(input);
    if (body !== undefined) headers['content-type'] = 'application/json';

    const response = await requestHttp(url, { method, headers, body, signal }).catch(
      (error: unknown) => {
        signal.throwIfAborted();
        throw unreachable(settings.url, causeOf(error));
      },
    );
    const answer = response.status === 200 ? jsonOrNothing(response.body) : undefined;
    if (answer === undefined) throw refusalFromHttp(settings.url, response.status, response.body);
    return answer;
  };
}

function queryOf(input: Fields): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(input)) {
    if (value === undefined) continue;
    query.set(name, typeof value === 'string' ? value : JSON.stringify(value));
  }
  return `?${query}`;
}
