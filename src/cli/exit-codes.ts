import type { ErrorCode } from '../protocol/errors.js';

export const EXIT = {
  failed: 1,
  invalid: 2,
  conflict: 3,
  missing: 4,
  denied: 5,
  unavailable: 6,
} as const;

export const EXIT_OF_REFUSAL: Record<ErrorCode, number> = {
  invalid: EXIT.invalid,
  too_large: EXIT.invalid,
  claim_conflict: EXIT.conflict,
  version_conflict: EXIT.conflict,
  not_holder: EXIT.conflict,
  not_landed: EXIT.conflict,
  deadlock: EXIT.conflict,
  not_found: EXIT.missing,
  cursor_ahead: EXIT.missing,
  cursor_pruned: EXIT.missing,
  unauthorized: EXIT.denied,
  forbidden: EXIT.denied,
  busy: EXIT.unavailable,
  unavailable: EXIT.unavailable,
};
