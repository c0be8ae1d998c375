// Preloaded into a server under test. Once KILL_FILE names a project, the process is killed while
// LMDB writes that project's next checkpoint, and says on standard error whose that was. Others may
// be saved first: many unsaved logs take several batches.
const { existsSync, readFileSync, writeSync } = require('node:fs');
const { workerData } = require('node:worker_threads');

/** About twice what a commit takes, so that kills fall on both sides of its sync. */
const MS_PER_PROJECT = 4;

const { KILL_FILE } = process.env;
const doomed = () => existsSync(KILL_FILE) && readFileSync(KILL_FILE, 'utf8');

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
    if (!projects.has(doomed())) return written;
    const kill = () => {
      writeSync(2, `killed in the checkpoint of ${[...projects].join(' and ')}.\n`);
      process.kill(process.pid, 'SIGKILL');
    };
    setTimeout(kill, Math.random() * MS_PER_PROJECT * projects.size);
    // The journal never hears of the end, so it is still in its checkpoint.
    return new Promise(() => {});
  };
  return root;
}

if (workerData?.plan?.place.name === 'journal') {
  const lmdb = require('lmdb');
  const { open } = lmdb;
  lmdb.open = (options) => sabotage(open(options));
}
