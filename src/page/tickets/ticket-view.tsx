import type { VNode } from 'preact';
import { useContext, useMemo } from 'preact/hooks';
import type { Ticket } from '../../client/index.js';
import { someOf } from '../../protocol/text.js';
import { labelsOf, nameOf } from '../../domain/tickets/ticket.js';
import { ComposerBox, ComposerButtons, useComposer } from '../board/thread.js';
import { useCell } from '../live/cell.js';
import { myName } from '../live/preferences.js';
import { useHolders, useProjectClient, useTicket } from '../live/project-client.js';
import { follow, goTo, linkTo } from '../live/route.js';
import { COLUMN_NAMES, dependentsOf, isBlocked, progressOf } from '../model/columns.js';
import { heldBy } from '../model/queues.js';
import { figure } from '../model/text.js';
import { Dialog, Facts, LeaveContext } from '../ui/dialog.js';
import { Icon } from '../ui/icon.js';
import { Agent, TimeLeft } from '../ui/labels.js';
import { Markdown } from '../ui/markdown.js';
import { Activity, Requests, useComments } from './activity.js';
import { openEditor } from './editor.js';
import { Hold, openHold } from './hold.js';
import { askWhereTo, removeTicket } from './saving.js';
import { Work } from './work.js';

const LINKS_SHOWN = 50;

interface TicketViewProps {
  name: string;
  /** The one that the person came to answer. */
  question: string | undefined;
}

/** The ticket that the URL names, by key or id, as something to read and to answer. */
export function TicketView({ name, question }: TicketViewProps): VNode | null {
  const client = useProjectClient();
  const { board, tickets: all } = useCell(client.feed.state);
  const { ticket, isRemoved, tickets } = useTicket(name);
  const comments = useComments(ticket?.id);
  const composer = useComposer(comments.rows, { ticket: ticket?.id }, question);
  const [holders, me] = [useHolders(), useCell(myName)];
  const dependents = useMemo(
    () => (ticket ? dependentsOf(ticket, tickets) : []),
    [ticket, tickets],
  );
  const close = (): void => goTo({ ticket: undefined });
  const frame = { isRouted: true, closeVerb: 'Close', close };
  if (!ticket) {
    if (!all) return null;
    return (
      <Dialog key="none" {...frame} title="No such ticket" onSubmit={async () => close()}>
        <p>This project has no ticket “{name}”. It may have been removed.</p>
      </Dialog>
    );
  }

  const { id, status, hold, priority, assignee, abandonedBy, paths, body } = ticket;
  const inTheWay = holders(ticket).filter((agent) => agent !== me);
  const isWriting = composer.text.trim() !== '';
  const claims = board?.claims.filter((claim) => claim.ticket === id) ?? [];
  const { labels: _labels, ...fields } = ticket.fields ?? {};
  const canAct = client.canWrite && !isRemoved;

  async function submit(choice: string): Promise<void> {
    if (choice === 'take') {
      const taken = await client.write('tickets/take', { ticket: id, person: true });
      if (taken.ticket) client.feed.show(taken.ticket);
    } else if (choice === 'remove') {
      await removeTicket(client, id);
      if (!isWriting) close();
    } else await composer.send(choice);
  }

  return (
    <Dialog
      {...frame}
      title={ticket.title}
      size="page"
      isUnsaved={isWriting}
      warning={isRemoved && 'This ticket has been removed.'}
      onSubmit={submit}
      pinned={client.canWrite && <ComposerBox label="Write a comment" composer={composer} />}
      buttons={canAct && <ComposerButtons verb="Comment" composer={composer} />}
    >
      <div class="ticket-head" data-status={status}>
        <code>{nameOf(ticket)}</code>
        <span class="status">
          <Icon name={status} />
          {COLUMN_NAMES[status]}
        </span>
        <span class="tag">P{priority}</span>
        {labelsOf(ticket).map((label) => (
          <span class="tag accent">{label}</span>
        ))}
        {canAct && (
          <div class="buttons">
            <button type="button" class="button" onClick={() => void openEditor(ticket)}>
              Edit
            </button>
            <button type="button" class="button" onClick={() => void askWhereTo(client, ticket)}>
              Move
            </button>
            {status === 'todo' &&
              assignee === undefined &&
              !isBlocked(ticket, tickets, () => inTheWay) && (
                <button class="button" value="take">
                  Take it
                </button>
              )}
            {status !== 'done' && (
              <button type="button" class="button" onClick={() => openHold(ticket)}>
                {hold === undefined ? 'Put on hold' : 'Release the hold'}
              </button>
            )}
            <button class="button quiet" value="remove">
              Remove
            </button>
          </div>
        )}
      </div>
      {hold !== undefined && <Hold reason={hold} />}
      {body ? <Markdown text={body} /> : <p class="hint">No description.</p>}
      <Facts
        facts={{
          Assignee: assignee && <Agent agent={assignee} />,
          Abandoned: abandonedBy && <Agent agent={abandonedBy} />,
          Progress: progressOf(ticket)?.words,
          Paths: paths.length > 0 && <code>{someOf(paths, LINKS_SHOWN)}</code>,
          Waiting: inTheWay.length > 0 && `For ${someOf(inTheWay, 12)} to let go of its paths`,
          Claim:
            claims.length > 0 &&
            claims.map((claim) => (
              <p key={claim.id}>
                {claim.agent} holds <code>{someOf(heldBy(claim), 12)}</code> for{' '}
                <TimeLeft untilMs={claim.expiresAtMs} />
              </p>
            )),
          'Waits for': linksTo(ticket.dependsOn.flatMap((other) => tickets.get(other) ?? [])),
          'Waiting for it': linksTo(dependents),
          Fields: Object.keys(fields).length > 0 && <code>{JSON.stringify(fields)}</code>,
        }}
      />
      <Work ticket={ticket} />
      <Requests ticket={ticket} />
      <Activity {...{ ticket, comments, composer }} />
    </Dialog>
  );
}

function linksTo(tickets: readonly Ticket[]): VNode | false {
  const hidden = tickets.length - LINKS_SHOWN;
  return (
    tickets.length > 0 && (
      <ul>
        {tickets.slice(0, LINKS_SHOWN).map((ticket) => (
          <TicketLink key={ticket.id} ticket={ticket} />
        ))}
        {hidden > 0 && <li class="hint">and {figure(hidden)} more</li>}
      </ul>
    )
  );
}

function TicketLink({ ticket }: { ticket: Ticket }): VNode {
  const leave = useContext(LeaveContext);
  const there = { ticket: nameOf(ticket) };
  return (
    <li class="ticket-link" data-status={ticket.status}>
      <Icon name={ticket.status} />
      <span>
        <a href={linkTo(there)} onClick={follow(there, () => leave(() => goTo(there)))}>
          {ticket.title}
        </a>{' '}
        <span class="hint">
          {nameOf(ticket)} · {COLUMN_NAMES[ticket.status]}
        </span>
      </span>
    </li>
  );
}
