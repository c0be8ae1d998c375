import {
  BoardcastError,
  ERROR_STATUS,
  type ErrorBody,
  type ErrorCode,
} from '../protocol/errors.js';

/** Reads an HTTP answer that is no success. It may come from a proxy, or another program. */
export function refusalFromHttp(url: string, status: number, body: string): BoardcastError {
  const error = (jsonOrNothing(body) as { error?: Partial<ErrorBody> } | undefined)?.error;
  if (typeof error?.code === 'string' && typeof error.message === 'string') {
    return new BoardcastError(error.code, error.message, error.details);
  }
  const telling: ErrorCode[] = ['unauthorized', 'forbidden', 'too_large', 'busy'];
  const code = telling.find((each) => ERROR_STATUS[each] === status) ?? 'unavailable';
  return new BoardcastError(code, `${url} answered HTTP ${status}, but not as Boardcast does`);
}

export function unreachable(url: string, cause: string): BoardcastError {
  return new BoardcastError('unavailable', `cannot reach the server at ${url} (${cause})`, {
    unreachable: true,
  });
}

/** The system's word for a network fault, such as ECONNREFUSED. */
export function causeOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return 'code' in error && typeof error.code === 'string' ? error.code : error.message;
}

/** Whether the same request may fare better later. */
export function isPassing(refusal: BoardcastError): boolean {
  return refusal.code === 'unavailable' || refusal.code === 'busy';
}

export function jsonOrNothing(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
