#!/usr/bin/env node
import { join } from 'node:path';
import { requireCompiled } from './compiled.js';

async function main([asked = '', ...rest]: string[]): Promise<void> {
  // This runs before every edit, so it does without the parser of flags.
  const isPlain = rest.length === 0 || (rest.length === 2 && rest[0] === '--client');
  if (asked === 'hook' && isPlain) {
    const hook = await requireCompiled(join(__dirname, 'hook.cjs'));
    const { clientNamed, runHook } = hook as typeof import('./hook.js');
    const client = clientNamed(rest[1] ?? '');
    if (client || rest.length === 0) return runHook(client);
  }
  return (await import('./commands.js')).runCommand(asked);
}

void main(process.argv.slice(2));
