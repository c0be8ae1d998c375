// The thread of any one of the five actors.
import { ignore } from '../src/common/log.js';
import { hostActor } from '../src/runtime/index.js';
import { ACTORS } from '../src/server/actors.js';

// lmdb prints a stack for every commit that fails. The journal logs the cause, once.
console.error = ignore;

hostActor(ACTORS);
