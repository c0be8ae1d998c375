import { setTimeout as sleep } from 'node:timers/promises';

/** Samples the calling thread, and returns the text of a .cpuprofile file. */
export async function profileThread(durationMs: number): Promise<string> {
  const { Session } = await import('node:inspector/promises');
  const session = new Session();
  session.connect();
  try {
    await session.post('Profiler.enable');
    await session.post('Profiler.start');
    await sleep(durationMs, undefined, { ref: false });
    return JSON.stringify((await session.post('Profiler.stop')).profile);
  } finally {
    session.disconnect();
  }
}
