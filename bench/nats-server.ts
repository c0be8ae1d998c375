import { type ChildProcess, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** Debian puts it in /usr/sbin, which a user's PATH lacks. */
export const NATS_PROGRAM = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin']
  .map((folder) => join(folder, 'nats-server'))
  .find((file) => existsSync(file));

/** A nats-server on loopback, for the benchmark and the tests. */
export class NatsServer {
  readonly port: number;
  readonly url: string;
  readonly #child: ChildProcess;
  readonly #exited: Promise<unknown>;

  private constructor(port: number, child: ChildProcess, exited: Promise<unknown>) {
    this.port = port;
    this.url = `nats://127.0.0.1:${port}`;
    this.#child = child;
    this.#exited = exited;
  }

  /** Without a folder, it has no JetStream. */
  static start(folder: string | undefined, flags: string[] = []): Promise<NatsServer> {
    if (!NATS_PROGRAM) throw new Error('nats-server is not installed');
    const storage = folder === undefined ? [] : ['--jetstream', '--store_dir', folder];
    const child = spawn(NATS_PROGRAM, ['--addr', '127.0.0.1', '-p', '-1', ...storage, ...flags], {
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    const exited = new Promise((resolve) => child.once('exit', resolve));
    return new Promise((resolve, reject) => {
      let said = '';
      const listen = (text: string): void => {
        said += text;
        const port = /client connections on [\d.]+:(\d+)[^]*Server is ready/.exec(said)?.[1];
        if (port === undefined) return;
        child.stderr.off('data', listen).resume();
        resolve(new NatsServer(Number(port), child, exited));
      };
      child.on('error', reject).stderr.setEncoding('utf8').on('data', listen);
      void exited.then(() => reject(new Error(`nats-server ended: ${said}`)));
    });
  }

  /** As a crash would. */
  async kill(): Promise<void> {
    this.#child.kill('SIGKILL');
    await this.#exited;
  }
}
