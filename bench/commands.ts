// `load` and `profile` as a user runs them, and a proxy to put in their way.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { fileURLToPath } from 'node:url';
import type { Bench } from './bench.js';

const COMMAND = fileURLToPath(import.meta.resolve('#command'));

export interface Command<Json> {
  /** Resolves when a load has been measured for a second, or a profile is asked for. */
  measuring: Promise<void>;
  ended: Promise<{ code: number; text: string; json: Json }>;
  interrupt: () => void;
}

export function startCommand<Json>(bench: Bench, words: string[]): Command<Json> {
  const child = spawn(process.execPath, [COMMAND, ...words, '--json']);
  bench.defer(() => child.kill('SIGKILL'));
  let [text, notes] = ['', ''];
  child.stdout.on('data', (bytes: Buffer) => (text += bytes.toString()));
  const measuring = new Promise<void>((resolve) => {
    child.on('close', resolve).stderr.on('data', (bytes: Buffer) => {
      if (/deliveries\/s|^Sampling/.test((notes += bytes.toString()))) resolve();
    });
  });
  const ended = once(child, 'close').then(([code]: number[]) => {
    if (code !== 0 && (code !== 1 || text === '')) throw new Error(notes.trim());
    return { code, text, json: JSON.parse(text) as Json };
  });
  return { measuring, ended, interrupt: () => void child.kill('SIGINT') };
}

/** Sends some bytes on, now or later. */
export type Relay = (send: () => void) => void;

/** Returns the proxy's URL. */
export async function startProxy(
  bench: Bench,
  url: string,
  up: Relay,
  down: Relay,
): Promise<string> {
  const sockets = new Set<Socket>();
  const pipe = (from: Socket, to: Socket, relay: Relay): void => {
    sockets.add(from);
    from.on('data', (bytes) => relay(() => to.write(bytes)));
    from.on('error', () => to.destroy()).on('close', () => relay(() => to.end()));
  };
  const proxy = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: '127.0.0.1', port: Number(new URL(url).port), noDelay: true });
    pipe(client, server, up);
    pipe(server, client, down);
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  bench.defer(() => {
    proxy.close();
    for (const socket of sockets) socket.destroy();
  });
  return `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
}
