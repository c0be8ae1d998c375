// The writes to a ticket that may need a yes first.
import type { Output, Ticket } from '../../client/index.js';
import type { Status } from '../../protocol/rows.js';
import { clip, someOf } from '../../protocol/text.js';
import { hasUnlandedWork } from '../../domain/landings/landing.js';
import { nameOf } from '../../domain/tickets/ticket.js';
import { isRefusal, type ProjectClient } from '../live/project-client.js';
import { COLUMN_NAMES, dependentsOf, STATUSES } from '../model/columns.js';
import { heldBy } from '../model/queues.js';
import { Clash, type Edits } from '../model/ticket-draft.js';
import { confirm } from '../ui/confirm.js';
import { ask, Dialog, Facts } from '../ui/dialog.js';
import { Icon } from '../ui/icon.js';
import { Agent } from '../ui/labels.js';
import { tell } from '../ui/notices.js';

/** Changes a ticket. If it is another agent's or has not landed, the person is told, and may insist. */
export async function saveTicket(
  client: ProjectClient,
  id: string,
  edits: Edits,
): Promise<Output<'tickets/update'>> {
  try {
    return await client.updateTicket(id, edits);
  } catch (error) {
    const mayInsist = isRefusal(error, 'not_holder') || isRefusal(error, 'not_landed');
    if (!mayInsist || !client.canForce) throw error;
  }
  const current = (): Ticket | undefined => client.feed.latest.tickets?.get(id);
  const isPremature = (ticket: Ticket | undefined): boolean =>
    edits.status?.mine === 'done' && ticket !== undefined && hasUnlandedWork(ticket);
  // No yes can settle a clash, so it goes back to the form that can.
  let outcome: Output<'tickets/update'> | Clash = new Clash([]);
  await confirm({
    title: isPremature(current())
      ? 'Mark it done, though it has not landed?'
      : 'Overrule the assignee?',
    verb: 'Change it anyway',
    current,
    gist: (ticket) => [ticket.assignee, isPremature(ticket)],
    text: (ticket) => (
      <>
        <p class="quoted">{ticket.title}</p>
        {isPremature(ticket) && (
          <p>
            Its work on <code>{ticket.work?.branch}</code> is not on main. What depends on it would
            start without that.
          </p>
        )}
        <p>
          It is assigned to {ticket.assignee ?? 'nobody'}. Changing it may end their claim on its
          paths.
        </p>
        {edits.status?.mine === 'todo' && !edits.assignee?.mine && (
          <p>In To do it will be nobody’s.</p>
        )}
      </>
    ),
    async act({ assignee = null }) {
      outcome = await client
        .updateTicket(id, edits, { force: true, ifAssignee: assignee })
        .catch((error: unknown) => {
          if (error instanceof Clash) return error;
          throw error;
        });
    },
  });
  if (outcome instanceof Clash) throw outcome;
  return outcome;
}

export function quotedTitle({ title }: Ticket): string {
  return `“${clip(title, 60)}”`;
}

export async function moveTicket(
  client: ProjectClient,
  seen: Ticket,
  status: Status,
): Promise<Ticket> {
  const { ticket } = await saveTicket(client, seen.id, {
    status: { base: seen.status, mine: status },
  });
  tell(`Moved ${quotedTitle(seen)} to ${COLUMN_NAMES[status]}.`);
  return ticket;
}

/** The way to move a card without dragging it. Resolves with whether it was moved. */
export function askWhereTo(client: ProjectClient, ticket: Ticket): Promise<true | undefined> {
  let seen = ticket;
  const move = (status: string): Promise<unknown> =>
    moveTicket(client, seen, status as Status).catch((error: unknown) => {
      if (!(error instanceof Clash)) throw error;
      seen = client.feed.latest.tickets?.get(ticket.id) ?? seen;
      throw new Error(`somebody else has moved it to ${COLUMN_NAMES[seen.status]}`);
    });
  return ask((close) => (
    <Dialog
      title="Move to"
      close={close}
      onSubmit={(status) => move(status).then(() => close(true))}
    >
      <p class="quoted">{ticket.title}</p>
      <div class="choices">
        {STATUSES.filter((status) => status !== ticket.status).map((status) => (
          <button class="button" value={status} data-status={status}>
            <Icon name={status} />
            {COLUMN_NAMES[status]}
          </button>
        ))}
      </div>
    </Dialog>
  ));
}

export async function removeTicket(client: ProjectClient, id: string): Promise<void> {
  await confirm({
    title: 'Remove this ticket?',
    verb: 'Remove ticket',
    current() {
      const { tickets, board } = client.feed.latest;
      const ticket = tickets?.get(id);
      if (!tickets || !ticket) return undefined;
      const held = board?.claims.filter((claim) => claim.ticket === id).flatMap(heldBy) ?? [];
      const waiting = dependentsOf(ticket, tickets).filter(({ status }) => status !== 'done');
      return { ticket, held, waiting: waiting.map((it) => `${nameOf(it)} ${quotedTitle(it)}`) };
    },
    gist: ({ ticket: { title, body, status, assignee }, ...rest }) => [
      title,
      body,
      status,
      assignee,
      rest,
    ],
    text: ({ ticket: { title, assignee }, held, waiting }) => (
      <>
        <p class="quoted">{title}</p>
        <Facts
          facts={{
            Holder: assignee && <Agent agent={assignee} />,
            'Claim ends': held.length > 0 && <code>{someOf(held, 12)}</code>,
            'Waiting for it': someOf(waiting, 12),
          }}
        />
        <p>{waiting.length > 0 && 'They will no longer wait for it. '}This can’t be undone.</p>
      </>
    ),
    act: ({ ticket: { version } }) =>
      client.write('tickets/remove', {
        ticket: id,
        ifVersion: version,
        force: client.canForce || undefined,
      }),
  });
  tell('Removed the ticket.');
}
