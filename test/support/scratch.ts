import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** One temporary folder for the whole run, so that a server that ends with its worker leaves nothing. */
export default function setUp() {
  // On macOS it lies behind a link, and a child process would report another path than it was given.
  const folder = (process.env.TMPDIR = mkdtempSync(
    join(realpathSync(tmpdir()), 'boardcast-tests-'),
  ));
  // With this set, Node reads the certificates at every start, which triples its time.
  delete process.env.NODE_EXTRA_CA_CERTS;
  return () => rmSync(folder, { recursive: true, force: true });
}
