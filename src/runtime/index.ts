// The runtime, as `boardcast/actors` shows it. Everything here is promised for good.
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
