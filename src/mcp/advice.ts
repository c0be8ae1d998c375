import type { BoardcastError, ErrorCode } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';

const BY_CODE: Record<ErrorCode, string> = {
  invalid: 'Correct that argument and call again.',
  unauthorized: 'Ask the user to set BOARDCAST_TOKEN for this MCP server.',
  forbidden: 'Do not retry. Leave this to another agent, or ask the user.',
  not_found: 'It may have ended. Find the current id with blackboard_get or a list tool.',
  claim_conflict: `Do not edit these files. Work on something else, or queue for them: claims_acquire with waitSeconds ${LIMITS.waitSeconds}.`,
  version_conflict: 'It has changed. Read it again with its list tool, then decide anew.',
  not_holder: "It is another agent's. Leave it, or ask that agent for a handover.",
  not_landed: 'Commit all of it, then call landings_request. Landing finishes the ticket.',
  deadlock: 'Release a claim that the other agent waits for (claims_release), then ask again.',
  cursor_ahead: 'That position is not in this log. Read again without `after` and `epoch`.',
  cursor_pruned: 'Those events are gone. Read on from the `after` in the details.',
  too_large: 'Split it into smaller calls.',
  busy: 'Wait a few seconds and call again. Release what you no longer need.',
  unavailable:
    'A write may or may not have happened: look before you repeat it. If this lasts, ask the user to run `boardcast doctor`.',
};

/** What a model should do after a refusal, unless its tool knows better. */
export function adviceFor({ code, details }: BoardcastError): string {
  if (code === 'claim_conflict' && details?.position) {
    return 'Make the same call again within a minute to keep your place, or work on something else.';
  }
  return BY_CODE[code];
}
