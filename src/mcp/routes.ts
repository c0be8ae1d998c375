import { lazily } from '../common/lazy.js';
import type { Route } from '../gateway/http/route.js';
import type { Services } from '../gateway/services.js';

export function mcpRoutes({ dispatcher }: Services): Route[] {
  // Loaded at the first request, so that a server whose agents all use stdio never carries the SDK.
  const endpoint = lazily(async () => new (await import('./endpoint.js')).McpEndpoint(dispatcher));
  const answer: Route['answer'] = async (exchange) => (await endpoint()).answer(exchange);
  // Any token may list the tools. The dispatcher checks each call, as it does every other.
  const route = { path: '/mcp', access: { role: 'read' }, answer } as const;
  return (['POST', 'GET', 'DELETE'] as const).map((method) => ({ method, ...route }));
}
