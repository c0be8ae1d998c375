import { randomUUID } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, INVALID_REQUEST, PARSE_ERROR } from '@modelcontextprotocol/server';
import { opened } from '../common/json-text.js';
import { escapeLineEnds } from '../contracts/frames.js';
import type { Dispatcher } from '../gateway/dispatcher.js';
import { readJson, sendJson } from '../gateway/http/json.js';
import { originOf } from '../gateway/http/operation-routes.js';
import type { Exchange } from '../gateway/http/route.js';
import { asRefusal, invalid } from '../protocol/errors.js';
import { isFields } from '../protocol/json.js';
import { DEFAULT_PROJECT } from '../protocol/names.js';
import { createMcpServer } from './server.js';
import { type CallBoard, type Identity, Toolbox } from './toolbox.js';

/** Streamable HTTP. Every request stands alone, so a restart costs a client nothing. */
export class McpEndpoint {
  readonly #dispatcher: Dispatcher;
  readonly #cancellable = new Map<string, ServerResponse>();

  constructor(dispatcher: Dispatcher) {
    this.#dispatcher = dispatcher;
  }

  async answer(exchange: Exchange): Promise<void> {
    const { request, response } = exchange;
    const identity = identityOf(exchange);
    let message: unknown;
    try {
      if (request.method === 'POST') message = await readJson(request);
    } catch (thrown) {
      const { code, status, message: why } = asRefusal(thrown);
      const error = { code: code === 'invalid' ? PARSE_ERROR : INVALID_REQUEST, message: why };
      return sendJson(response, status, { jsonrpc: '2.0', id: null, error });
    }
    this.#followCancellation(exchange, message);

    const origin = originOf(exchange);
    const call = (async (name, input) =>
      opened(await this.#dispatcher.call(name, input, origin))) as CallBoard;
    const handler = createMcpHandler(() => createMcpServer(new Toolbox(call, identity)));
    const fetch: typeof handler.fetch = async (...given) =>
      withWholeLines(await handler.fetch(...given));
    await toNodeHandler({ fetch })(request, response, message);
  }

  /**
   * A client of the 2025 revisions cancels in a request of its own, by an id that only it knows to
   * be unique. So it is handed a session id, which means nothing else and never expires.
   */
  #followCancellation({ request, response }: Exchange, message: unknown): void {
    if (!isFields(message)) return;
    if (message.method === 'initialize') response.setHeader('Mcp-Session-Id', randomUUID());
    const session = request.headers['mcp-session-id'];
    if (session === undefined) return;

    if (message.method === 'notifications/cancelled' && isFields(message.params)) {
      const cancelled = this.#cancellable.get(JSON.stringify([session, message.params.requestId]));
      cancelled?.destroy();
    } else if (message.method === 'tools/call') {
      const key = JSON.stringify([session, message.id]);
      this.#cancellable.set(key, response);
      response.once('close', () => this.#cancellable.delete(key));
    }
  }
}

/** The SDK's event streams need the same escapes as the gateway's own. */
function withWholeLines(answer: Response): Response {
  if (!answer.body || !answer.headers.get('content-type')?.startsWith('text/event-stream'))
    return answer;
  const escaping = new TransformStream<string, Uint8Array>({
    transform: (text, stream) => stream.enqueue(Buffer.from(escapeLineEnds(text))),
  });
  return new Response(
    answer.body.pipeThrough(new TextDecoderStream()).pipeThrough(escaping),
    answer,
  );
}

/** Who calls, for the tool calls that don't say. */
function identityOf({ request, query, grant }: Exchange): Identity {
  for (const name of query.keys()) {
    if (name !== 'agent' && name !== 'project') throw invalid(name, 'is not a known parameter');
  }
  const given = (name: string): string | undefined =>
    request.headersDistinct[`x-boardcast-${name}`]?.[0] || query.get(name) || undefined;
  return {
    project: given('project') ?? onlyName(grant.rights.projects) ?? DEFAULT_PROJECT,
    agent: given('agent') ?? onlyName(grant.rights.agents),
  };
}

function onlyName(names: string[] | undefined): string | undefined {
  return names?.length === 1 ? names.find((name) => !name.endsWith('*')) : undefined;
}
