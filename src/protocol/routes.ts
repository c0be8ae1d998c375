export const DEFAULT_PORT = 7420;

/**
 * A `read` is a GET. A `check` changes nothing either, but names an agent and has a body. A `commit`
 * is a `write` that names no agent, since it makes no event.
 */
export type Kind = 'read' | 'check' | 'write' | 'commit';

/** Clients load no schemas, so an operation's verb tells its kind. Any other verb is a write's. */
const KIND_OF_VERB = { list: 'read', get: 'read', check: 'check', commit: 'commit' } as const;

type NounAndVerb = `${string}/${string}`;
type Verb = keyof typeof KIND_OF_VERB;

export type KindOf<Name> = Name extends `${string}/${infer Known extends Verb}`
  ? (typeof KIND_OF_VERB)[Known]
  : 'write';

function kindOf(name: NounAndVerb): Kind {
  const verb = name.slice(name.indexOf('/') + 1);
  return Object.hasOwn(KIND_OF_VERB, verb) ? KIND_OF_VERB[verb as Verb] : 'write';
}

export function isRead(name: NounAndVerb): boolean {
  return kindOf(name) === 'read';
}

export function changesState(name: NounAndVerb): boolean {
  return kindOf(name) === 'write' || kindOf(name) === 'commit';
}

/** Whether the input carries `agent` and `requestId`. */
export function takesAgent(name: NounAndVerb): boolean {
  return kindOf(name) === 'write' || kindOf(name) === 'check';
}

/** A check changes nothing, and its repeat should see the claims as they are by then. */
export function needsRequestId(name: NounAndVerb): boolean {
  return kindOf(name) === 'write';
}

export function routeOf(name: NounAndVerb): { method: 'GET' | 'POST'; path: string } {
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
