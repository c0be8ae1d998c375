// One of the threads that share the gateway's socket writes.
import { WRITER } from '../src/gateway/fan-out/writer-pool.js';
import { hostActor } from '../src/runtime/index.js';

hostActor([WRITER]);
