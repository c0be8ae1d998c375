import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ChildServer } from '../src/load/child-server.js';
import type { ServerOptions } from '../src/server/options.js';
import type { Figure } from './figures.js';
import { NatsServer } from './nats-server.js';

/** A file in cases/ exports one of these as its default, and has a line in main.ts. */
export type Case = (bench: Bench) => AsyncIterable<Figure>;

/** What one case is handed. All that it takes from here is given back when it ends, or overruns. */
export class Bench {
  readonly isQuick: boolean;
  /** Under `--nats`. */
  natsUrl: string | undefined;
  readonly #cleanUps: (() => unknown)[] = [];
  #isOver = false;

  constructor(isQuick: boolean) {
    this.isQuick = isQuick;
  }

  /** The size that a target is stated for, or a small one under `--quick`. */
  size<Value>(full: Value, quick: Value): Value {
    return this.isQuick ? quick : full;
  }

  async server(options: ServerOptions = {}, entry?: URL): Promise<ChildServer> {
    const server = await ChildServer.start({ data: this.folder(), ...options }, entry);
    this.defer(() => server.stop());
    return server;
  }

  async startNats(): Promise<void> {
    const nats = await NatsServer.start(this.folder());
    this.defer(() => nats.kill());
    this.natsUrl = nats.url;
  }

  folder(): string {
    const folder = mkdtempSync(join(tmpdir(), 'boardcast-bench-'));
    this.defer(() => rmSync(folder, { recursive: true, force: true }));
    return folder;
  }

  /** Runs at the end, last first. */
  defer(cleanUp: () => unknown): void {
    if (!this.#isOver) return void this.#cleanUps.push(cleanUp);
    cleanUp();
    throw new Error('the case is over');
  }

  async end(): Promise<void> {
    this.#isOver = true;
    for (const cleanUp of this.#cleanUps.splice(0).reverse()) await cleanUp();
  }
}
