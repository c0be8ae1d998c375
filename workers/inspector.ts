// A process, and not a thread: damage that crashes it spares its caller.
import { dirname } from 'node:path';
import { writeBackup } from '../src/store/dump.js';
import { explained, formatOf } from '../src/store/folder.js';
import type { Inspection, Verdict } from '../src/store/inspection.js';
import { LmdbTables } from '../src/store/lmdb-tables.js';
import { verifyStore } from '../src/store/verify.js';
import { BoardcastError, messageOf } from '../src/protocol/errors.js';

async function judge({ folder, extent, backupFile, table }: Inspection): Promise<Verdict> {
  const findings = await verifyStore(folder, extent);
  if (backupFile && findings.damage.length === 0) {
    const tables = new LmdbTables(folder, 'read');
    try {
      writeBackup(tables, backupFile, formatOf(folder));
    } catch (error) {
      throw explained(error, dirname(backupFile));
    }
    await tables.close();
  }
  if (table === undefined || !(table in findings.records)) return findings;
  const tables = new LmdbTables(folder, 'read');
  const values = Array.from(tables.scan(table, []), ({ value }) => value);
  await tables.close();
  return { ...findings, values };
}

void judge(JSON.parse(process.argv[2] ?? '') as Inspection)
  .catch((error: unknown): Verdict => ({
    failure: messageOf(error),
    isWorded: error instanceof BoardcastError,
  }))
  // On a line of its own, as LMDB may have printed something.
  .then((verdict) => process.stdout.write(`\n${JSON.stringify(verdict)}`));
