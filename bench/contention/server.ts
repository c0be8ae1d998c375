import { type ChildProcess, fork } from 'node:child_process';
import { basename } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { BoardcastClient, type LiveConnection } from '../../src/client/index.js';
import type { Bench } from '../bench.js';
import type { Board } from './case.js';

const CALL_TIMEOUT_MS = 120_000;

/** A server in a child process, whose heap can be capped and whose CPU time can be read. */
export class MeteredServer {
  readonly #child: ChildProcess;
  readonly #exited: Promise<unknown>;
  /** Resolves when the process ends, or an actor dies: its restart would hide that from a caller. */
  readonly #failed: Promise<{ failure: string }>;
  readonly #connections: LiveConnection[] = [];

  constructor(bench: Bench, data: string, heapMb?: number) {
    const entry = new URL('server-process.js', import.meta.url);
    const nats = bench.natsUrl && { url: bench.natsUrl, board: basename(data) };
    this.#child = fork(entry, [JSON.stringify({ port: 0, data, nats, logLevel: 'warn' })], {
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
      execArgv: heapMb === undefined ? [] : [`--max-old-space-size=${heapMb}`],
    });
    this.#exited = new Promise((resolve) => this.#child.once('exit', resolve));
    this.#failed = new Promise((resolve) => {
      void this.#exited.then(() => resolve({ failure: 'the server ended' }));
      createInterface(this.#child.stderr as Readable).on('line', (line) => {
        console.error(`    ${line.slice(0, 200)}`);
        const [death] = /the \w+ died: .{0,100}/.exec(line) ?? [];
        if (death) resolve({ failure: death });
      });
    });
    bench.defer(() => this.kill());
  }

  async ready(): Promise<Board> {
    const greeting = await this.#nextMessage<{ url: string } | { failure: string }>();
    if ('failure' in greeting) throw new Error(`the server did not start: ${greeting.failure}`);
    const client = new BoardcastClient({ ...greeting, agent: 'bench', timeoutMs: CALL_TIMEOUT_MS });
    const connect = (): LiveConnection => {
      const connection = client.connect();
      this.#connections.push(connection);
      return connection;
    };
    return { call: connect().call, client, connect };
  }

  /** Of all its threads, since it started. */
  cpuMs(): Promise<number> {
    this.#child.send('cpu', () => {});
    return this.#nextMessage();
  }

  /** Rejects if the server fails first: a call would wait for it to come back. */
  async whileUp<Result>(work: Promise<Result>): Promise<Result> {
    const done = await Promise.race([work.then((result) => ({ result })), this.#failed]);
    if ('failure' in done) throw new Error(done.failure);
    return done.result;
  }

  async kill(): Promise<void> {
    for (const connection of this.#connections) connection.close();
    this.#child.kill('SIGKILL');
    await this.#exited;
  }

  #nextMessage<Message>(): Promise<Message> {
    return this.whileUp(new Promise<Message>((resolve) => this.#child.once('message', resolve)));
  }
}
