// Gives file locks the rules that they have on macOS, in this process and in every thread and
// process that it starts. To run all the tests so:
//
//   NODE_OPTIONS="--require $PWD/test/machines/macos-locks.cjs" npm test
//
// There fs-native-extensions refuses any range, and calls flock. That is like the whole-file lock
// that it takes on Linux: it belongs to the open file, ends with its last descriptor, and meets the
// fcntl locks of others. Linux only asks more, since the file must be open in the lock's mode.
const childProcess = require('node:child_process');
const { syncBuiltinESMExports } = require('node:module');
const threads = require('node:worker_threads');

const PRELOAD = `--require ${JSON.stringify(__filename)}`;

function wholeFilesOnly(call) {
  return (descriptor, offset, bytes, ...rest) => {
    if (offset === 0 && bytes === 0) return call(descriptor, offset, bytes, ...rest);
    throw Object.assign(new Error('invalid argument'), { code: 'EINVAL' });
  };
}

const dlopen = process.dlopen.bind(process);
process.dlopen = (addon, file, ...rest) => {
  dlopen(addon, file, ...rest);
  if (!file.includes('fs-native-extensions')) return;
  for (const name of Object.keys(addon.exports)) {
    if (/lock$/i.test(name)) addon.exports[name] = wholeFilesOnly(addon.exports[name]);
  }
};

// Children are often given an environment of their own, so inheriting is not enough.
const preloading = (options = '') =>
  options.includes(PRELOAD) ? options : `${PRELOAD} ${options}`;
const withPreload = (env = process.env) => ({ ...env, NODE_OPTIONS: preloading(env.NODE_OPTIONS) });

const { prototype } = childProcess.ChildProcess;
prototype.spawn = new Proxy(Reflect.get(prototype, 'spawn'), {
  apply(spawn, child, [options]) {
    const pairs = options.envPairs ?? [];
    const given = pairs.find((pair) => pair.startsWith('NODE_OPTIONS='));
    const own = `NODE_OPTIONS=${preloading(given?.slice('NODE_OPTIONS='.length))}`;
    const envPairs = [...pairs.filter((pair) => pair !== given), own];
    return spawn.call(child, { ...options, envPairs });
  },
});

for (const name of ['spawnSync', 'execSync', 'execFileSync']) {
  const run = childProcess[name];
  childProcess[name] = (...given) =>
    run(...given.map((each) => (each?.env ? { ...each, env: withPreload(each.env) } : each)));
}

threads.Worker = class extends threads.Worker {
  constructor(file, options = {}) {
    const env = options.env === threads.SHARE_ENV ? options.env : withPreload(options.env);
    super(file, { ...options, env });
  }
};

process.env.NODE_OPTIONS = preloading(process.env.NODE_OPTIONS);
syncBuiltinESMExports();
