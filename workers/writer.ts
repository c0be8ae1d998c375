// One of the threads that share the gateway's socket writes.
import { writerRows } from '../src/gateway/fan-out/writer-pool.js';
import { LIMITS } from '../src/protocol/limits.js';
import { hostActor } from '../src/runtime/index.js';

hostActor(writerRows(LIMITS.writers));
