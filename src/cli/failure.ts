import { BoardcastError, messageOf } from '../protocol/errors.js';
import type { Claim } from '../protocol/rows.js';
import { EXIT, EXIT_OF_REFUSAL } from './exit-codes.js';
import { note, printJson } from './output.js';
import { VIEWS } from './views.js';

export async function reportFailure(error: unknown, asJson: boolean): Promise<void> {
  note(`boardcast: ${messageOf(error)}`);
  process.exitCode = EXIT.failed;
  if (!(error instanceof BoardcastError)) return;

  process.exitCode = EXIT_OF_REFUSAL[error.code] ?? EXIT.failed;
  if (asJson) return printJson({ error });
  const { unreachable, obstacle, holders } = error.details ?? {};
  if (unreachable && !obstacle)
    note('Start one with `boardcast serve`, or name another with --url.');
  if (error.code === 'unauthorized') note('Give a token in BOARDCAST_TOKEN.');
  if (Array.isArray(holders) && holders.length > 0) note(...VIEWS.claims(holders as Claim[]));
}
