import { open, rm } from 'node:fs/promises';
import type { ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { z } from 'zod';
import { ignore } from '../../common/log.js';
import { check } from '../../protocol/check.js';
import { BoardcastError } from '../../protocol/errors.js';
import type { Services } from '../services.js';
import { readJson } from './json.js';
import type { Route } from './route.js';

/** A caller that stops reading must not keep the next backup out for ever. */
const STALLED_MS = 60_000;

/** The backup is the answer, so no caller ever names a path on the server. */
export function backupRoute({ neighbours }: Services): Route {
  let running: ServerResponse | undefined;
  return {
    method: 'POST',
    path: '/backup',
    access: { role: 'admin', allProjects: true },
    async answer({ request, response }) {
      check(z.strictObject({}), await readJson(request));
      if (running && !running.writableEnded) {
        throw new BoardcastError('busy', 'another backup is being taken');
      }
      running = response;
      try {
        const path = await neighbours.journal.backUp();
        // Once it is open it needs no name, and nothing is left behind however this ends.
        const file = await open(path).finally(() => rm(path, { force: true }));
        const { size } = await file.stat();
        // Told its end, the answer has ended by the time that its caller can ask for another.
        const content = file.createReadStream({ end: size - 1 });
        if (response.headersSent) return void content.destroy();
        response.setTimeout(STALLED_MS, () => response.destroy());
        response.writeHead(200, {
          'Content-Type': 'application/gzip',
          'Content-Length': size,
          'Cache-Control': 'no-store',
        });
        await pipeline(content, response).catch(ignore);
      } finally {
        if (running === response) running = undefined;
      }
    },
  };
}
