// A thread of the load tool's followers.
import { readMessage } from '../src/load/digest.js';
import { followersChild } from '../src/load/followers.js';
import { hostActor } from '../src/runtime/index.js';

hostActor([followersChild(readMessage)]);
