import type { Kind } from './operations/define.js';
import type { KindOf, OperationName } from './operations/index.js';

export const DEFAULT_PORT = 7420;

/** Clients load no schemas, so the kinds of all but writes stand here too. The compiler compares. */
const KINDS: {
  [Name in OperationName as KindOf<Name> extends 'write' ? never : Name]: KindOf<Name>;
} = {
  'blackboard/get': 'read',
  'claims/check': 'check',
  'claims/list': 'read',
  'consumers/list': 'read',
  'entities/list': 'read',
  'events/commit': 'commit',
  'events/list': 'read',
  'graph-consumers/list': 'read',
  'graph-events/commit': 'commit',
  'graph-events/list': 'read',
  'graphs/list': 'read',
  'handovers/list': 'read',
  'history/list': 'read',
  'inbox/list': 'read',
  'messages/list': 'read',
  'projects/list': 'read',
  'reviews/list': 'read',
  'signals/list': 'read',
  'tickets/list': 'read',
  'tokens/list': 'read',
};

function kindOf(name: OperationName): Kind {
  return (KINDS as Partial<Record<OperationName, Kind>>)[name] ?? 'write';
}

export function isRead(name: OperationName): boolean {
  return kindOf(name) === 'read';
}

export function changesState(name: OperationName): boolean {
  return kindOf(name) === 'write' || kindOf(name) === 'commit';
}

/** Whether the input carries `agent` and `requestId`. */
export function takesAgent(name: OperationName): boolean {
  return kindOf(name) === 'write' || kindOf(name) === 'check';
}

/** A check changes nothing, and its repeat should see the claims as they are by then. */
export function needsRequestId(name: OperationName): boolean {
  return kindOf(name) === 'write';
}

export function routeOf(name: OperationName): { method: 'GET' | 'POST'; path: string } {
  return isRead(name)
    ? { method: 'GET', path: `/api/v1/${name.slice(0, name.indexOf('/'))}` }
    : { method: 'POST', path: `/api/v1/${name}` };
}

export function isLoopback(host: string): boolean {
  return ['localhost', '::1', '[::1]'].includes(host) || /^127(\.\d{1,3}){3}$/.test(host);
}

/** Whether to listen on it is to listen on every address. */
export function isWildcard(host: string): boolean {
  return host === '0.0.0.0' || host === '::';
}

/** A URL's hostname as a socket takes it: an IPv6 address loses its brackets. */
export function bareHost(hostname: string): string {
  return hostname.replace(/^\[|\]$/g, '');
}
