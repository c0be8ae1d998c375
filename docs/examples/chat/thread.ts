import { hostActor } from 'boardcast/actors';
import { moderators, rooms } from './children.js';

hostActor([moderators, rooms]);
