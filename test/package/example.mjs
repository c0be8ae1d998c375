// Runs the example of a page in the installed manual, and holds it to the output that the page shows.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';

const page = readFileSync(process.argv[2], 'utf8');
const blockOf = (language) => new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\`$`, 'ms').exec(page)[1];

writeFileSync('from-the-manual.mjs', blockOf('js'));
const output = execFileSync(process.execPath, ['from-the-manual.mjs'], { timeout: 60_000 });
assert.equal(String(output), blockOf('text'));
