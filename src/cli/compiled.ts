// Most of a hook's own time would go into compiling it, so V8's bytecode is kept. Node 20 has no
// cache of its own.
import {
  accessSync,
  constants,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { Script } from 'node:vm';

/** As `require`, for a bundle. Where nothing can be written, it is compiled each time. */
export async function requireCompiled(file: string): Promise<unknown> {
  const source = `(function (module, require, __filename) {${readFileSync(file, 'utf8')}\n})`;
  // V8 refuses the bytecode of another version, but tells two sources apart only by their lengths.
  const name = `${statSync(file).ctimeMs}-${process.version}.bytecode`;
  const cache = join(cacheFolderOf(file), name);
  let script: Script;
  try {
    script = new Script(source, { filename: file, cachedData: readFileSync(cache) });
  } catch {
    script = new Script(source, { filename: file });
    await keepBytecode(source, cache).catch(() => {});
  }
  const module = { exports: {} };
  (script.runInThisContext() as (...given: unknown[]) => void)(module, require, file);
  return module.exports;
}

/** Beside the program, unless that is another user's. Never where others could put code of theirs. */
function cacheFolderOf(file: string): string {
  try {
    accessSync(dirname(file), constants.W_OK);
    return dirname(file);
  } catch {
    return process.env.HOME ? join(process.env.HOME, '.cache', 'boardcast') : dirname(file);
  }
}

/** Of every function, and not only of those that the first event happens to call. */
async function keepBytecode(source: string, cache: string): Promise<void> {
  mkdirSync(dirname(cache), { recursive: true, mode: 0o700 });
  accessSync(dirname(cache), constants.W_OK);
  const { setFlagsFromString } = await import('node:v8');
  setFlagsFromString('--no-lazy');
  const script = new Script(source);
  setFlagsFromString('--lazy');
  const next = `${cache}.${process.pid}`;
  try {
    writeFileSync(next, script.createCachedData(), { flush: true });
    renameSync(next, cache);
  } finally {
    rmSync(next, { force: true });
  }
}
