import { type AudienceTask, hostAudience } from '../../src/cli/load/audience.js';
import { type Digest, digestOf } from '../../src/cli/load/digest.js';
import type { Message } from '../../src/protocol/messages.js';

const EVENT = '42';
/** An open packet is answered by joining the default namespace, and a ping by a pong. */
const REPLIES: Record<string, string> = { '0': '40', '2': '3' };

/** The raw client reads Socket.IO too: its own client would give out before its server does. */
function readPacket(payload: Buffer): Digest {
  const text = payload.toString();
  if (!text.startsWith(EVENT)) return { stampsMs: [], reply: REPLIES[text.charAt(0)] };
  return digestOf((JSON.parse(text.slice(EVENT.length)) as [string, Message])[1]);
}

export default function listen(task: AudienceTask): Promise<void> {
  return hostAudience(task, readPacket);
}
