// `boardcast/actors`.
export { type MethodProfile, profile } from './report/actor-profile.js';
export * from './runtime/index.js';
