import { invalid } from '../../protocol/errors.js';
import {
  OPERATION_NAMES,
  type OperationName,
  OPERATIONS,
} from '../../protocol/operations/index.js';
import { inputFromQuery } from '../../protocol/query.js';
import { isRead, routeOf } from '../../protocol/routes.js';
import { needOf } from '../access/grant.js';
import type { Dispatcher, Origin } from '../dispatcher.js';
import { readJson, sendJson } from './json.js';
import type { Exchange, Route } from './route.js';

export function operationRoutes(dispatcher: Dispatcher): Route[] {
  return OPERATION_NAMES.map((name) => ({ ...routeOf(name), ...calling(dispatcher, name) }));
}

/** The part of a route that makes it one operation. */
export function calling(
  dispatcher: Dispatcher,
  name: OperationName,
): Pick<Route, 'access' | 'answer'> {
  return { access: needOf(name), answer: answerWith(dispatcher, name) };
}

export function answerWith(dispatcher: Dispatcher, name: OperationName): Route['answer'] {
  return async (exchange) => {
    const { query, response } = exchange;
    const input = isRead(name)
      ? inputFromQuery(OPERATIONS[name].input, query)
      : await inputFromBody(exchange);
    sendJson(response, 200, await dispatcher.call(name, input, originOf(exchange)));
  };
}

/** A write takes `project` from the query too, as every other route does. Nothing else. */
async function inputFromBody({ request, query }: Exchange): Promise<unknown> {
  const body = await readJson(request);
  if (query.size === 0 || typeof body !== 'object' || body === null) return body;
  for (const [name, value] of query) {
    if (name !== 'project') throw invalid(name, 'is not a known parameter; input goes in the body');
    if ('project' in body && body.project !== value) throw invalid(name, 'is given twice');
    Object.assign(body, { project: value });
  }
  return body;
}

export function originOf({ response, grant, onWait }: Exchange): Origin {
  return {
    grant,
    onWait,
    onGone(abandon) {
      response.once('close', abandon);
      return () => void response.off('close', abandon);
    },
  };
}
