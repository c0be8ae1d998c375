import { performance } from 'node:perf_hooks';
import { type MessagePort, workerData } from 'node:worker_threads';
import type { ActorName, CreateActor } from './actor.js';
import { Counters } from './counters.js';
import { Host, type HostPlan } from './host.js';
import { serve } from './link.js';
import { setUpLog } from './log.js';

export interface ThreadData {
  plan: HostPlan;
  control: MessagePort;
}

const BEAT_MS = 250;

/** Makes the current worker thread the home of one actor. */
export function hostOnThread(create: CreateActor): void {
  const { plan, control } = workerData as ThreadData;
  setUpLog(plan.settings);
  serve(new Host(plan, create), control);
  beat(plan.name, new Counters(plan.counters));
}

/** Shows that the thread turns, by how much its event loop runs late, and how long it has worked. */
function beat(name: ActorName, counters: Counters): void {
  const dueMs = performance.now() + BEAT_MS;
  setTimeout(() => {
    counters.add(`${name}.beats`);
    counters.set(`${name}.loopDelayMicroseconds`, Math.max(0, performance.now() - dueMs) * 1000);
    counters.set(`${name}.busyMicroseconds`, performance.eventLoopUtilization().active * 1000);
    beat(name, counters);
  }, BEAT_MS).unref();
}
