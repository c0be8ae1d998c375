// Preloaded into the processes and threads that the tests start, where a quarter of the time would
// go to compiling the same files again. The cache is in dist, so each build empties it.
const fs = require('node:fs');
const Module = require('node:module');
const path = require('node:path');
const { Script } = require('node:vm');
const { threadId, workerData } = require('node:worker_threads');

const DIST = path.join(__dirname, '../../dist');
const FOLDER = path.join(DIST, 'code-cache');
const WARM_MS = 500;

/** V8 compiles a function at its first call, and each actor and command calls others. */
const role = (workerData?.plan?.place.actor ?? process.argv[2])?.match(/^[a-z]+$/)?.[0] ?? '';
const unsaved = new Map();
const { _compile: compile } = Module.prototype;

function compileFromCache(source, filename, format) {
  // Cached code can't call `import`, as `load` does for a user's script.
  const isOurs = filename.startsWith(DIST) && role !== 'load';
  const isLibrary = filename.includes('/node_modules/') && !source.includes('import(');
  if (format === 'module' || !(isOurs || isLibrary))
    return compile.call(this, source, filename, format);

  const name = filename.slice(-200).replaceAll('/', '+');
  const file = path.join(FOLDER, isOurs ? `${role}${name}` : name);
  const cachedData = fs.existsSync(file) ? fs.readFileSync(file) : undefined;
  const script = new Script(Module.wrap(source.replace(/^#!/, '//')), {
    filename,
    cachedData,
  });
  if (!cachedData) unsaved.set(file, script);
  const { exports } = this;
  const values = [exports, Module.createRequire(filename), this, filename, path.dirname(filename)];
  return script.runInThisContext().apply(exports, values);
}

function save() {
  const draft = path.join(FOLDER, `${process.pid}-${threadId}`);
  try {
    for (const [file, script] of unsaved) {
      fs.mkdirSync(FOLDER, { recursive: true });
      fs.writeFileSync(draft, script.createCachedData());
      fs.renameSync(draft, file);
    }
  } catch {
    // Some tests take away the descriptors or the disk. A later process will save it.
  }
  unsaved.clear();
}

// From Node 22 on, it is built in.
if (Module.enableCompileCache) Module.enableCompileCache(FOLDER);
else {
  Module.prototype._compile = compileFromCache;
  process.on('exit', save);
  setTimeout(save, WARM_MS).unref();
}
