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
import { openingFor, type Services } from '../services.js';
import { acceptEventStream, acceptWebSocket } from '../transports.js';
import { answerWith, calling } from './operation-routes.js';
import type { Exchange, Route } from './route.js';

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
  const open = async (
    { request, grant }: Pick<Exchange, 'request' | 'grant'>,
    query: URLSearchParams,
  ): Promise<Opening> => {
    if (follow && query.has('follow')) throw invalid('follow', 'is not a known parameter');
    const name = follow ?? check(FollowChoice, { follow: query.get('follow') ?? undefined }).follow;
    const { encoding: _encoding, ...given } = inputFromQuery(STREAMS[name].parameters, query);
    const lastEventId = request.headers['last-event-id'] || given.lastEventId;
    const stream = openStream({ ...given, follow: name, lastEventId });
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
      encodingOf(exchange.query);
      const opening = await open(exchange, exchange.query);
      if (exchange.request.method === 'HEAD') exchange.response.writeHead(200, EVENT_STREAM).end();
      else acceptEventStream(exchange, opening, services);
    },
    async upgrade(upgrade, query) {
      acceptWebSocket(upgrade, encodingOf(query), await open(upgrade, query), services);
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
    upgrade(upgrade, query) {
      const { encoding } = check(EncodingChoice, inputFromQuery(EncodingChoice, query));
      services.connections.requireRoom(upgrade.grant);
      acceptWebSocket(upgrade, encoding, undefined, services);
    },
  };
}

function encodingOf(query: URLSearchParams): Encoding {
  return check(EncodingChoice, { encoding: query.get('encoding') ?? undefined }).encoding;
}
