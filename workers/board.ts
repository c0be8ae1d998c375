import { createBoard } from '../src/board/create.js';
import { hostOnThread } from '../src/runtime/thread.js';

hostOnThread(createBoard);
