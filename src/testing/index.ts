export type { ActorName } from '../contracts/actors.js';
export { BoardcastError } from '../protocol/errors.js';
export type { TestStream } from './recorder.js';
export type { Step } from './script.js';
export {
  type ActorOptions,
  startActor,
  type TestActor,
  type TestClock,
  type TestCounts,
} from './start-actor.js';
