import { open, rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { z } from 'zod';
import { check } from '../../protocol/check.js';
import { BoardcastError } from '../../protocol/errors.js';
import { ignore } from '../../runtime/log.js';
import type { Services } from '../services.js';
import { readJson } from './json.js';
import type { Route } from './route.js';

/** A caller that stops reading must not keep the next backup out for ever. */
const STALLED_MS = 60_000;

/** The backup is the answer, so no caller ever names a path on the server. */
export function backupRoute({ neighbours }: Services): Route {
  let isRunning = false;
  return {
    method: 'POST',
    path: '/backup',
    access: { role: 'admin', allProjects: true },
    async answer({ request, response }) {
      check(z.strictObject({}), await readJson(request));
      if (isRunning) throw new BoardcastError('busy', 'another backup is being taken');
      isRunning = true;
      try {
        const path = await neighbours.journal.backUp();
        // Once it is open it needs no name, and nothing is left behind however this ends.
        const file = await open(path).finally(() => rm(path, { force: true }));
        const { size } = await file.stat();
        const content = file.createReadStream();
        if (response.headersSent) return void content.destroy();
        response.setTimeout(STALLED_MS, () => response.destroy());
        response.writeHead(200, {
          'Content-Type': 'application/gzip',
          'Content-Length': size,
          'Cache-Control': 'no-store',
        });
        await pipeline(content, response).catch(ignore);
      } finally {
        isRunning = false;
      }
    },
  };
}
