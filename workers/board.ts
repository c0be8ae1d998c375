import { Board } from '../src/board/board.js';
import { hostOnThread } from '../src/runtime/thread.js';

hostOnThread((surroundings) => new Board(surroundings));
