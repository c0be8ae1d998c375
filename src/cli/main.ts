#!/usr/bin/env node
async function main([asked = '', ...rest]: string[]): Promise<void> {
  // This runs before every edit, so it does without the parser of flags.
  if (asked === 'hook' && rest.length === 0) return (await import('./hook.js')).runHook();
  return (await import('./commands.js')).runCommand(asked);
}

void main(process.argv.slice(2));
