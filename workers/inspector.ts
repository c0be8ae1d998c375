// A process, and not a thread: damage that crashes it spares its caller.
import { writeBackup } from '../src/store/backup-file.js';
import type { Inspection, Verdict } from '../src/store/inspection.js';
import { LmdbTables } from '../src/store/lmdb-tables.js';
import { verifyStore } from '../src/store/verify.js';
import { messageOf } from '../src/protocol/errors.js';

async function judge({ folder, extent, backupFile }: Inspection): Promise<Verdict> {
  const findings = await verifyStore(folder, extent);
  if (backupFile && findings.damage.length === 0) {
    const tables = new LmdbTables(folder, 'read');
    writeBackup(tables, backupFile);
    await tables.close();
  }
  return findings;
}

void judge(JSON.parse(process.argv[2] ?? '') as Inspection)
  .catch((error: unknown): Verdict => ({ failure: messageOf(error) }))
  // On a line of its own, as LMDB may have printed something.
  .then((verdict) => process.stdout.write(`\n${JSON.stringify(verdict)}`));
