import { Monitor } from '../src/monitor/monitor.js';
import { hostOnThread } from '../src/runtime/thread.js';

hostOnThread((surroundings) => new Monitor(surroundings));
