// Preloaded into every thread of a server under test. A line such as `journal spin`, on the
// process's standard input or on the channel, makes that actor's thread misbehave.
const fs = require('node:fs');
const { BroadcastChannel, isMainThread, workerData } = require('node:worker_threads');

const { writeSync } = fs;
const writeHalf = (descriptor, bytes, start, length) =>
  writeSync(descriptor, bytes, start, length >> 1);

const MISDEEDS = {
  'write-half'() {
    fs.writeSync = (...values) => {
      const written = writeHalf(...values);
      if (written > 0) channel.postMessage('halved');
      return written;
    };
  },
  'hold-parser'() {
    let isDone = false;
    require('node:diagnostics_channel').subscribe('http.server.request.start', () => {
      if (isDone) return;
      isDone = true;
      channel.postMessage('held');
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
      channel.postMessage('released');
    });
  },
  'die-writing': () => (fs.writeSync = (...values) => process.exit(writeHalf(...values) && 1)),
  // In the kernel, as a thread is that has lost its core. If it were ever to go on, it would write.
  'write-late'() {
    fs.writeSync = (...values) => {
      channel.postMessage('held');
      require('node:child_process').execFileSync('sleep', ['0.8']);
      return writeSync(...values);
    };
  },
  throw() {
    setImmediate(() => {
      throw new Error('sabotage');
    });
  },
  spin() {
    for (;;);
  },
  // Blocks in the kernel, where a thread can't be ended, as it would on a disk that has hung.
  hang() {
    fs.readFileSync(process.env.SILENT_PIPE);
  },
};

const channel = new BroadcastChannel('sabotage');
channel.unref();
const name = workerData?.plan?.place.name;
if (name) {
  if (name === process.env.DOOMED && fs.existsSync(process.env.DOOM_FILE))
    throw new Error('doomed');
  channel.onmessage = ({ data }) => {
    const [victim, misdeed] = data.split(' ');
    if (victim === name) MISDEEDS[misdeed]();
  };
} else if (isMainThread && process.argv.includes('serve')) {
  process.stdin.on('data', (line) => channel.postMessage(String(line).trim())).unref();
}
