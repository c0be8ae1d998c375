#!/usr/bin/env node
const asked = process.argv[2] ?? '';
if (asked === 'hook' && process.argv.length === 3) {
  // This runs before every edit, so it does without the parser of flags.
  await (await import('./agents/hook/run.js')).runHook();
} else {
  const { programFor } = await import('./commands.js');
  await (await import('./program.js')).runProgram(await programFor(asked));
}
