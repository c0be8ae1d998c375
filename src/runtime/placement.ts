import { createRequire } from 'node:module';
import { MessageChannel, Worker } from 'node:worker_threads';
import type { CreateActor, Port } from './actor.js';
import { Host, type HostPlan } from './host.js';
import { Link, serve } from './link.js';
import type { ThreadData } from './thread.js';

/** An actor's host, wherever it runs. */
export interface Placed {
  host: Port<Host>;
  /** Resolves, with the cause, once it is gone. */
  ended: Promise<string>;
  kill(): Promise<unknown>;
}

export type Place = (plan: HostPlan) => Placed;

export function workerFile(name: string): string {
  return createRequire(import.meta.url).resolve(`#workers/${name}`);
}

export const onThread: Place = (plan) => {
  const { port1, port2 } = new MessageChannel();
  const link = new Link<Host>(plan.name);
  link.connect(port1);
  const worker = new Worker(workerFile(plan.name), {
    name: plan.name,
    workerData: { plan, control: port2 } satisfies ThreadData,
    transferList: [port2],
    // The embedding program's flags, such as --input-type, are not meant for these threads.
    execArgv: [],
    // V8's default lets a burst of connections grow a thread by 48 MB of garbage, for no gain in speed.
    resourceLimits: { maxYoungGenerationSizeMb: 12 },
  });
  let cause: string | undefined;
  worker.on('error', (error) => (cause = error.stack ?? String(error)));
  const ended = new Promise<string>((resolve) => {
    worker.once('exit', (code) => resolve(cause ?? `its thread exited with code ${code}`));
  });
  return { host: link.port, ended, kill: () => worker.terminate() };
};

export function offThread(create: CreateActor): Place {
  return (plan) => {
    const { port1, port2 } = new MessageChannel();
    const link = new Link<Host>(plan.name);
    link.connect(port1);
    serve(new Host(plan, create), port2);
    const ended = new Promise<string>((resolve) => port2.once('close', () => resolve('stopped')));
    return { host: link.port, ended, kill: async () => link.close() };
  };
}
