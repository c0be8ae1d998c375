// Preloaded into a server under test. Once KILL_FILE exists, the process is killed while LMDB writes
// its next checkpoint, and says on standard error whose that was.
const { existsSync, writeSync } = require('node:fs');
const { workerData } = require('node:worker_threads');

/** About as long as a commit takes, so that kills fall before its sync, in it and after it. */
const COMMIT_MS = 8;

function sabotage(root) {
  const [openDB, batch] = [root.openDB.bind(root), root.batch.bind(root)];
  const projects = new Set();
  root.openDB = (options) => {
    const table = openDB(options);
    if (options.name !== 'checkpoints') return table;
    const put = table.put.bind(table);
    table.put = (key, record) => (projects.add(key[0]), put(key, record));
    return table;
  };
  root.batch = (write) => {
    projects.clear();
    const written = batch(write);
    if (projects.size === 0 || !existsSync(process.env.KILL_FILE)) return written;
    // LMDB's own thread is set going in an immediate too, and writes on while this one sleeps.
    setImmediate(() => {
      writeSync(2, `killed in the checkpoint of ${[...projects].join(' and ')}.\n`);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, Math.random() * COMMIT_MS);
      process.kill(process.pid, 'SIGKILL');
    });
    return new Promise(() => {});
  };
  return root;
}

if (workerData?.plan?.name === 'journal') {
  const lmdb = require('lmdb');
  const { open } = lmdb;
  lmdb.open = (options) => sabotage(open(options));
}
