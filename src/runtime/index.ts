// The runtime, as `boardcast/actors` shows it. Everything here is promised for good.
//
// Read it in this order:
//
// 1. What a user writes: actor.ts, system.ts.
// 2. A message leaves. A ref (ref.ts) picks the `Link` (link.ts) to one of its callee's places
//    (place.ts). The values are copied at once (parcel.ts), and posted in a batch (pipe.ts).
// 3. It arrives. A `Responder` (responder.ts) queues it as a `Request`, until the `RunQueue`
//    (run-queue.ts) hands it to an `Instance` (instance.ts), which runs the handler. The answer goes
//    back by the same pipe, and a stream (stream.ts) is a call with many answers.
// 4. Who holds all that: a `Host` (host.ts) in each place, or a `KeyedHost` (keyed-host.ts), on a
//    thread that comlink controls, or off it (thread.ts). The program itself is a host too.
// 5. Who brings hosts back: supervisor.ts, with restarts.ts and watchdog.ts.
// 6. What an actor is handed: clock.ts, random.ts, generation.ts.
// 7. For tests: simulate.ts swaps the machine (platform.ts) for a `World` (world.ts);
//    manual-time.ts and probe.ts.
export {
  type Actor,
  type ActorContext,
  ActorError,
  type ActorStats,
  call,
  type Child,
  defineActor,
  type Definition,
  type Lifecycle,
  type MethodStats,
  type Ref,
  type RestartRules,
  stream,
  type SupervisorEvent,
  tell,
} from './actor.js';
export {
  type Cancel,
  type Clock,
  every,
  finishesWithin,
  sleep,
  stopwatchMs,
  systemClock,
} from './clock.js';
export type { Generation } from './generation.js';
export { ManualClock } from './manual-time.js';
export { transfer } from './parcel.js';
export { hostActor } from './thread.js';
export { type Probe, probe } from './probe.js';
export type { Random } from './random.js';
export { type CallOptions, roomIn, withOptions } from './ref.js';
export {
  simulate,
  type SimulatedSystem,
  SimulationFailure,
  type SimulationOptions,
  type Surroundings,
} from './simulate.js';
export { startActors } from './supervisor.js';
export { type ActorSystem, type ActorThread, type SystemOptions, ThreadsLeft } from './system.js';
