import { routeOf } from '../protocol/routes.js';
import type { Fields, Send, Settings } from './calls.js';
import { causeOf, jsonOrNothing, refusalFromHttp, unreachable } from './refusal.js';

export function headersOf({ token }: Settings): Record<string, string> {
  return token === undefined ? {} : { authorization: `Bearer ${token}` };
}

export function sendOverHttp(settings: Settings): Send {
  return async (name, input, signal) => {
    const { method, path } = routeOf(name);
    const headers = headersOf(settings);
    const url = settings.url + path + (method === 'GET' ? queryOf(input) : '');
    const body = method === 'GET' ? undefined : JSON.stringify(input);
    if (body !== undefined) headers['content-type'] = 'application/json';

    let response: Response;
    let text: string;
    try {
      response = await fetch(url, { method, headers, body, signal });
      text = await response.text();
    } catch (error) {
      signal.throwIfAborted();
      throw unreachable(settings.url, causeOf(error));
    }
    const answer = response.ok ? jsonOrNothing(text) : undefined;
    if (answer === undefined) throw refusalFromHttp(settings.url, response.status, text);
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
