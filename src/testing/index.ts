export { BoardcastError } from '../protocol/errors.js';
export type { ActorName } from '../runtime/actor.js';
export { type ActorOptions, startActor, type TestActor, type TestClock } from './start-actor.js';
