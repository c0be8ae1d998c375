import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';

function buildIn(root) {
  const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const load = (file) => import(join(root, file));
  return {
    root,
    manifest,
    load,
    /** One of the package's exports, such as `./client`. */
    entry: (name) => load(manifest.exports[name]),
    /** Runs its command. A failure rejects, with the exit code as `code`. */
    run: (words, { cwd = root, ...env } = {}) =>
      promisify(execFile)(process.execPath, [join(root, manifest.bin.boardcast), ...words], {
        cwd,
        env: { PATH: process.env.PATH, ...env },
      }),
  };
}

if (!process.env.RELEASED_BUILD) throw new Error('run these checks with .ci/check-promises');

export const released = buildIn(process.env.RELEASED_BUILD);
export const today = buildIn(resolve('.'));

export const openApiAt = async (url) => (await fetch(`${url}/openapi.json`)).json();

/** A server's operations by name, each with its entry in OpenAPI. */
export async function operationsAt(url) {
  const described = Object.values((await openApiAt(url)).paths).flatMap(Object.values);
  return new Map(described.map((each) => [each.operationId.replace('_', '/'), each]));
}
