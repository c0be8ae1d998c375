import { type Digest, digestOf } from '../../src/load/digest.js';
import { followersChild } from '../../src/load/followers.js';
import type { Message } from '../../src/protocol/messages.js';
import { hostActor } from '../../src/runtime/index.js';

const EVENT = '42';
/** An open packet is answered by joining the default namespace, and a ping by a pong. */
const REPLIES: Record<string, string> = { '0': '40', '2': '3' };

/** The raw client reads Socket.IO too: its own client would give out before its server does. */
function readPacket(payload: Buffer): Digest {
  const text = payload.toString();
  if (!text.startsWith(EVENT)) return { stampsMs: [], reply: REPLIES[text.charAt(0)] };
  return digestOf((JSON.parse(text.slice(EVENT.length)) as [string, Message])[1]);
}

hostActor([followersChild(readPacket)]);
