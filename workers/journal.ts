import { createJournal } from '../src/journal/create.js';
import { hostOnThread } from '../src/runtime/thread.js';

hostOnThread(createJournal);
