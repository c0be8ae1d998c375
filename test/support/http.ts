import { routeOf } from '../../src/protocol/routes.js';
import { newProject } from './server.js';
import { openMultiplexed, openStream } from './streams.js';

function queryOf(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  return new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
}

/** Speaks to one project of a server over the wire, without the product's own client. */
export function projectAt({ url }, project = newProject(), headers = {}) {
  const request = async (method, path, input = {}) => {
    const all = { project, ...input };
    const response = await (method === 'GET'
      ? fetch(`${url}${path}?${queryOf(all)}`, { headers })
      : fetch(url + path, { method, headers, body: JSON.stringify(all) }));
    return { status: response.status, body: await response.json() };
  };
  const attempt = (name, input) => request(routeOf(name).method, routeOf(name).path, input);
  return {
    project,
    request,
    attempt,
    /** The answer of a call that must succeed. */
    async call(name, input) {
      const { status, body } = await attempt(name, input);
      if (status !== 200) throw new Error(`${name} gave ${status}: ${JSON.stringify(body)}`);
      return body;
    },
    /** The error, with its status, of a call that must be refused. */
    async refusal(name, input) {
      const { status, body } = await attempt(name, input);
      if (status === 200) throw new Error(`${name} was not refused: ${JSON.stringify(body)}`);
      return { status, ...body.error };
    },
    /** `transport` is `msgpack`, `json` or `sse`. */
    follow(parameters = {}, { transport = 'msgpack', path = '/events', ...options } = {}) {
      const follow = path === '/events' ? 'blackboard' : undefined;
      const query = queryOf({ follow, project, ...parameters });
      return openStream(`${url}${path}?${query}`, transport, { ...headers, ...options.headers });
    },
    multiplex: (transport = 'msgpack') => openMultiplexed(url, project, transport, headers),
  };
}

export async function metric({ url }, name, headers = {}) {
  const text = await (await fetch(`${url}/metrics`, { headers })).text();
  const line = text.split('\n').find((each) => each.startsWith(`boardcast_${name} `));
  if (!line) throw new Error(`there is no metric ${name}`);
  return Number(line.split(' ')[1]);
}
