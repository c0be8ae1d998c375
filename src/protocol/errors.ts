export const ERROR_STATUS = {
  invalid: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  claim_conflict: 409,
  version_conflict: 409,
  not_holder: 409,
  not_landed: 409,
  deadlock: 409,
  cursor_ahead: 409,
  cursor_pruned: 410,
  too_large: 413,
  busy: 429,
  unavailable: 503,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;

export interface ErrorBody {
  code: ErrorCode;
  message: string;
  details?: Record<string, unknown>;
}

/** A refusal. It changed nothing, unless its code is `unavailable`: then the outcome is unknown. */
export class BoardcastError extends Error {
  override readonly name = 'BoardcastError';
  readonly code: ErrorCode;
  readonly details: Record<string, unknown> | undefined;

  constructor(code: ErrorCode, message: string, details?: Record<string, unknown>) {
    super(message);
    this.code = code;
    this.details = details;
  }

  get status(): (typeof ERROR_STATUS)[ErrorCode] {
    return ERROR_STATUS[this.code];
  }

  toJSON(): ErrorBody {
    const { code, message, details } = this;
    return details ? { code, message, details } : { code, message };
  }
}

export function invalid(field: string, problem: string): BoardcastError {
  return new BoardcastError('invalid', `${field}: ${problem}`, { field });
}

export function notFound(noun: string, id: string): BoardcastError {
  return new BoardcastError('not_found', `there is no ${noun} ${JSON.stringify(id)}`);
}

export function atLimit(what: string, limit: number): BoardcastError {
  return new BoardcastError('busy', `the limit of ${limit} ${what} is reached`, { limit });
}

export function stopping(): BoardcastError {
  return new BoardcastError('unavailable', 'the server is stopping');
}

/** The way back from `toJSON`. */
export function refusalFrom({ code, message, details }: ErrorBody): BoardcastError {
  return new BoardcastError(code, message, details);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** What a caller is told. A fault that is no refusal leaves the outcome unknown. */
export function asRefusal(error: unknown): BoardcastError {
  if (error instanceof BoardcastError) return error;
  return new BoardcastError('unavailable', messageOf(error));
}
