import { type ChildProcess, fork } from 'node:child_process';
import { workerFile } from '../common/package.js';
import { BoardcastError } from '../protocol/errors.js';
import type { ServerOptions } from '../server/options.js';

export type Greeting = { url: string } | { failure: string };

const TIMEOUT_MS = 10_000;

/**
 * A server in a process of its own, so that its CPU, memory and open files are not the client's.
 * It stops when its channel closes, and so never outlives this process.
 */
export class ChildServer {
  readonly url: string;
  readonly #child: ChildProcess;
  readonly #exited: Promise<unknown>;

  private constructor(url: string, child: ChildProcess, exited: Promise<unknown>) {
    this.url = url;
    this.#child = child;
    this.#exited = exited;
  }

  /** Another `entry` must send a `Greeting` once it listens. */
  static async start(
    options: ServerOptions = {},
    entry: string | URL = workerFile('server'),
  ): Promise<ChildServer> {
    const child = fork(entry, [JSON.stringify({ port: 0, ...options })], {
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
      execArgv: [],
    });
    const exited = new Promise((resolve) => child.once('exit', resolve));
    const greeting = await new Promise<Greeting>((resolve, reject) => {
      child.once('message', resolve).on('error', reject);
      void exited.then(() => resolve({ failure: 'its process ended' }));
    });
    if ('url' in greeting) return new ChildServer(greeting.url, child, exited);
    throw new BoardcastError('unavailable', `the server did not start: ${greeting.failure}`);
  }

  get pid(): number {
    return this.#child.pid as number;
  }

  async stop(): Promise<void> {
    if (this.#child.connected) this.#child.disconnect();
    const timer = setTimeout(() => void this.kill(), TIMEOUT_MS);
    await this.#exited;
    clearTimeout(timer);
  }

  /** As a crash would. */
  async kill(): Promise<void> {
    this.#child.kill('SIGKILL');
    await this.#exited;
  }
}
