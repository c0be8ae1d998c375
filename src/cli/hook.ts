import { readSync } from 'node:fs';
import { answerHook, type HookOptions } from '../agents/hook/hook.js';
import { note, print, printJson } from './output.js';

export async function runHook(options: HookOptions = {}): Promise<void> {
  const { exitCode, stdout, stderr, json } = await answerHook(await readInput(), options);
  process.exitCode = exitCode;
  if (stderr) note(...stderr);
  if (stdout) await print(stdout);
  if (json) await printJson(json);
}

/** Reads without `process.stdin`, whose streams are slow to load, unless the pipe won't block. */
async function readInput(): Promise<string> {
  const chunks: Buffer[] = [];
  try {
    for (;;) {
      const chunk = Buffer.allocUnsafe(65_536);
      const bytes = readSync(0, chunk);
      if (bytes === 0) break;
      chunks.push(chunk.subarray(0, bytes));
    }
  } catch {
    for await (const chunk of process.stdin) chunks.push(chunk as Buffer);
  }
  return Buffer.concat(chunks).toString();
}
