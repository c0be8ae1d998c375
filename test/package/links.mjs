// Follows the links from an installed package's README. Each must lead to a file that came with it.
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const pages = new Set([join(process.argv[2], 'README.md')]);
const dead = [];
for (const page of pages) {
  for (const [, path] of readFileSync(page, 'utf8').matchAll(/\]\(([^):#]+)(?:#[^)]*)?\)/g)) {
    const file = join(dirname(page), path);
    if (!existsSync(file)) dead.push(`${page} links to ${path}`);
    else if (file.endsWith('.md')) pages.add(file);
  }
}
assert.deepEqual(dead, [], 'The package lacks files that its manual links to.');
assert.ok(pages.size > 1, 'The README links to no page.');
console.log(`The links on its ${pages.size} pages resolve.`);
