import type { Call } from '../client/index.js';

/**
 * Puts the agent on the board, or shows that it is at work there. Unlike a heartbeat, a withdrawal
 * counts as activity, and one of a name that nobody announces changes nothing else.
 */
export async function showActivity(call: Call): Promise<void> {
  try {
    const { peer } = await call('peers/withdraw', { name: 'boardcast:activity' });
    if (!peer) await call('peers/attach', {});
  } catch {
    // Presence is a courtesy, and no reason to stop or pass an edit.
  }
}
