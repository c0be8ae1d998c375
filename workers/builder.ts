import { Builder } from '../src/builder/builder.js';
import { hostOnThread } from '../src/runtime/thread.js';

hostOnThread((surroundings) => new Builder(surroundings));
