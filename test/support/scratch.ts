import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** One temporary folder for the whole run, so that a server that ends with its worker leaves nothing. */
export default function setUp() {
  // On macOS it lies behind a link, and a child process would report another path than it was given.
  const folder = (process.env.TMPDIR = mkdtempSync(
    join(realpathSync(tmpdir()), 'boardcast-tests-'),
  ));
  return () => rmSync(folder, { recursive: true, force: true });
}
