import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** One temporary folder for the whole run, so that a server that ends with its worker leaves nothing. */
export default function setUp() {
  const folder = (process.env.TMPDIR = mkdtempSync(join(tmpdir(), 'boardcast-tests-')));
  return () => rmSync(folder, { recursive: true, force: true });
}
