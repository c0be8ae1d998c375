// `boardcast/actors`. Everything here is promised for good.
export {
  type Actor,
  type ActorContext,
  ActorError,
  call,
  type Child,
  defineActor,
  type Definition,
  type Lifecycle,
  type Ref,
  tell,
} from './actor.js';
export { stopwatchMs, transfer } from './channel.js';
export {
  type Cancel,
  type Clock,
  every,
  finishesWithin,
  ManualClock,
  systemClock,
} from './clock.js';
export type { Generation } from './generation.js';
export { hostActor } from './placement.js';
export type { Random } from './random.js';
export type { ActorStats } from './stats.js';
export { startActors } from './supervisor.js';
export {
  type ActorSystem,
  type SupervisorEvent,
  type SystemOptions,
  ThreadsLeft,
} from './system.js';
