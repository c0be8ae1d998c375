import type { Ticket } from '../../client/index.js';
import { Cancelled, type ProjectClient, isRefusal } from '../live/project-client.js';
import type { Changes } from '../model/ticket-draft.js';
import { sentence } from '../model/text.js';
import { confirm } from '../ui/dialog.js';

/** Changes a ticket. If it is another agent's, the person is told so, and may overrule that. */
export async function saveTicket(
  client: ProjectClient,
  seen: Ticket,
  changes: Changes,
): Promise<void> {
  try {
    await client.updateTicket(seen, changes);
  } catch (error) {
    if (!isRefusal(error, 'not_holder') || !client.canForce) throw error;
    const wasForced = await confirm({
      title: 'Overrule the assignee?',
      verb: 'Change it anyway',
      text: (
        <>
          <p class="quoted">{seen.title}</p>
          <p>{sentence(error.message)} Changing it may end their claim on its paths.</p>
        </>
      ),
      act: () => client.updateTicket(seen, changes, true),
    });
    if (!wasForced) throw new Cancelled();
  }
}
