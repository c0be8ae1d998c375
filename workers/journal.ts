import { createJournal } from '../src/journal/create.js';
import { ignore } from '../src/runtime/log.js';
import { hostOnThread } from '../src/runtime/thread.js';

// lmdb prints a stack for every commit that fails. The journal logs the cause, once.
console.error = ignore;

hostOnThread(createJournal);
