// Samples the server's threads, and names their frames by the source.
import { readFile } from 'node:fs/promises';
import type { Profiler } from 'node:inspector';
import { SourceMap, type SourceMapPayload } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { ignore } from '../common/log.js';
import { byName, THREAD_KINDS, type ThreadTable } from '../contracts/threads.js';
import { sampleThreads } from '../report/sampler.js';

/** Answers with the text of a .cpuprofile file for each thread's name. */
export async function profileThreads(
  table: ThreadTable,
  durationMs: number,
): Promise<Record<string, string>> {
  const profiles = await sampleThreads(
    () => table.list().map(({ id, kind }) => ({ id, mayEnd: THREAD_KINDS[kind] === 'many' })),
    () => sleep(durationMs, undefined, { ref: false }),
  );
  const sources = new Sources();
  const texts: Record<string, string> = {};
  for (const [name, { id }] of byName(table.list().filter(({ id }) => profiles.has(id)))) {
    const profile = profiles.get(id) as Profiler.Profile;
    for (const { callFrame } of profile.nodes) await sources.rename(callFrame);
    texts[name] = JSON.stringify(profile);
  }
  return texts;
}

/** The threads run bundles, and the build puts a source map beside each. */
class Sources {
  readonly #maps = new Map<string, SourceMap | void>();

  async rename(frame: Profiler.ProfileNode['callFrame']): Promise<void> {
    const { url, lineNumber, columnNumber } = frame;
    if (!/\/dist\/workers\/\w+\.cjs$/.test(url)) return;
    if (!this.#maps.has(url)) this.#maps.set(url, await readMap(url).catch(ignore));
    const entry = this.#maps.get(url)?.findEntry(lineNumber, columnNumber);
    if (!entry) return;
    // The bundler's own few functions have no source.
    if (!('originalSource' in entry)) return void (frame.url = '');
    frame.url = entry.originalSource.replace(/^(\.\.\/)+/, '');
    frame.lineNumber = entry.originalLine;
    frame.columnNumber = entry.originalColumn;
  }
}

async function readMap(url: string): Promise<SourceMap> {
  const text = await readFile(`${fileURLToPath(url)}.map`, 'utf8');
  return new SourceMap(JSON.parse(text) as SourceMapPayload);
}
