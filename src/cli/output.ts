import { oneLine } from '../protocol/text.js';
import { EXIT } from './exit-codes.js';

// What JSON leaves unescaped, yet a terminal acts on.
const RAW_IN_JSON = /[\u007f-\u009f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;

/** Resolves once the lines have left this process, so a slow reader slows the writer. */
export function print(lines: readonly string[]): Promise<void> {
  return write(lines.map(plain));
}

/** One line for each value. */
export function printJson(...values: unknown[]): Promise<void> {
  const escape = (character: string): string =>
    `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return write(values.map((value) => JSON.stringify(value).replace(RAW_IN_JSON, escape)));
}

/** For the person, on standard error, where it doesn't mix with what a pipe reads. */
export function note(...lines: string[]): void {
  process.stderr.write(lines.map((line) => `${plain(line)}\n`).join(''));
}

/** Every line passes through here, so no command can forget that its text is another agent's. */
function plain(line: string): string {
  return (/^ */.exec(line)?.[0] ?? '') + oneLine(line);
}

function write(lines: readonly string[]): Promise<void> {
  return new Promise((resolve) => {
    process.stdout.write(lines.map((line) => `${line}\n`).join(''), (error) => {
      if (!error) return resolve();
      if ('code' in error && error.code === 'EPIPE') process.exit();
      note(`boardcast: cannot write the output (${error.message})`);
      process.exit(EXIT.failed);
    });
  });
}
