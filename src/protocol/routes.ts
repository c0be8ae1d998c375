// What a client must know of an operation follows from its name, so clients load no schemas.
import type { OperationName } from './operations/index.js';

export const DEFAULT_PORT = 7420;

export function isRead(name: OperationName): boolean {
  return name.endsWith('/list') || name.endsWith('/get');
}

/** Whether the input carries `agent` and `requestId`. */
export function takesAgent(name: OperationName): boolean {
  return !isRead(name) && !name.endsWith('/commit');
}

/** A check changes nothing, and its repeat should see the claims as they are by then. */
export function needsRequestId(name: OperationName): boolean {
  return takesAgent(name) && name !== 'claims/check';
}

export function routeOf(name: OperationName): { method: 'GET' | 'POST'; path: string } {
  return isRead(name)
    ? { method: 'GET', path: `/api/v1/${name.slice(0, name.indexOf('/'))}` }
    : { method: 'POST', path: `/api/v1/${name}` };
}
