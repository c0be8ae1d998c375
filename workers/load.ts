import { type AudienceTask, hostAudience } from '../src/cli/load/audience.js';
import { readMessage } from '../src/cli/load/digest.js';

export default function listen(task: AudienceTask): Promise<void> {
  return hostAudience(task, readMessage);
}
