import type { IncomingMessage } from 'node:http';
import type { Encoding } from '../../contracts/frames.js';
import type { Opening } from '../../contracts/streams.js';
import { check } from '../../protocol/check.js';
import { invalid } from '../../protocol/errors.js';
import { inputFromQuery } from '../../protocol/query.js';
import {
  EncodingChoice,
  FollowChoice,
  type FollowName,
  openStream,
  STREAMS,
} from '../../protocol/streams.js';
import type { Grant } from '../access/grant.js';
import { openingFor, type Services } from '../services.js';
import { acceptEventStream, acceptWebSocket } from '../transports.js';
import { answerWith, calling } from './operation-routes.js';
import type { Route } from './route.js';

const EVENT_STREAM = {
  'Content-Type': 'text/event-stream; charset=utf-8',
  'Cache-Control': 'no-store',
};

export function streamRoutes(services: Services): Route[] {
  const { dispatcher } = services;
  const followed = streamRoute('/events', undefined, services);
  const list = answerWith(dispatcher, 'events/list');
  return [
    {
      ...followed,
      answer: (exchange) => (exchange.query.has('follow') ? followed.answer : list)(exchange),
    },
    { method: 'POST', path: '/events/commit', ...calling(dispatcher, 'events/commit') },
    streamRoute('/events/stream', 'events', services),
    { method: 'GET', path: '/events/graph', ...calling(dispatcher, 'graph-events/list') },
    {
      method: 'POST',
      path: '/events/graph/commit',
      ...calling(dispatcher, 'graph-events/commit'),
    },
    streamRoute('/events/graph/stream', 'graph-events', services),
    multiplexedRoute(services),
  ];
}

/** One stream, as a WebSocket or else as server-sent events. Without `follow`, the query says. */
function streamRoute(path: string, follow: FollowName | undefined, services: Services): Route {
  // A crowd asks with one URL, and checking it was a sixth of the cost of a connection.
  let last: { key: string; stream: ReturnType<typeof openStream>; encoding: Encoding } | undefined;
  const parse = (
    { url, headers }: IncomingMessage,
    query: URLSearchParams,
  ): NonNullable<typeof last> => {
    const key = `${url}\n${String(headers['last-event-id'] ?? '')}`;
    if (last?.key === key) return last;
    const { encoding } = check(EncodingChoice, { encoding: query.get('encoding') ?? undefined });
    if (follow && query.has('follow')) throw invalid('follow', 'is not a known parameter');
    const name = follow ?? check(FollowChoice, { follow: query.get('follow') ?? undefined }).follow;
    const { encoding: _encoding, ...given } = inputFromQuery(STREAMS[name].parameters, query);
    const lastEventId = headers['last-event-id'] || given.lastEventId;
    return (last = { key, encoding, stream: openStream({ ...given, follow: name, lastEventId }) });
  };
  const open = async (stream: ReturnType<typeof openStream>, grant: Grant): Promise<Opening> => {
    grant.requireTopic(stream.topic);
    const opening = await openingFor(stream, services.neighbours);
    grant.requireLive();
    services.connections.requireRoom(grant);
    services.fanOut.requireRoom(grant);
    return opening;
  };
  return {
    method: 'GET',
    path,
    access: { role: 'read' },
    async answer(exchange) {
      const opening = await open(parse(exchange.request, exchange.query).stream, exchange.grant);
      if (exchange.request.method === 'HEAD') exchange.response.writeHead(200, EVENT_STREAM).end();
      else acceptEventStream(exchange, opening, services);
    },
    async upgrade(upgrade, query) {
      await services.budget.forHandshake();
      const { stream, encoding } = parse(upgrade.request, query);
      acceptWebSocket(upgrade, encoding, await open(stream, upgrade.grant), services);
    },
  };
}

function multiplexedRoute(services: Services): Route {
  return {
    method: 'GET',
    path: '/feed/ws',
    access: { role: 'read' },
    answer() {
      throw invalid('Upgrade', 'is required: /feed/ws is a WebSocket');
    },
    async upgrade(upgrade, query) {
      await services.budget.forHandshake();
      const { encoding } = check(EncodingChoice, inputFromQuery(EncodingChoice, query));
      upgrade.grant.requireLive();
      services.connections.requireRoom(upgrade.grant);
      acceptWebSocket(upgrade, encoding, undefined, services);
    },
  };
}
