import type { VNode } from 'preact';
import { useContext, useMemo, useState } from 'preact/hooks';
import type { Ticket } from '../../client/index.js';
import { someOf } from '../../protocol/text.js';
import { labelsOf, nameOf } from '../../domain/tickets/ticket.js';
import { useCell } from '../live/cell.js';
import { useProjectClient, useTicket } from '../live/project-client.js';
import { follow, goTo, linkTo } from '../live/route.js';
import { COLUMN_NAMES, dependentsOf, isBlocked, progressOf } from '../model/columns.js';
import { heldBy } from '../model/queues.js';
import { figure } from '../model/text.js';
import { Dialog, Facts, LeaveContext } from '../ui/dialog.js';
import { TextBox } from '../ui/form.js';
import { Icon } from '../ui/icon.js';
import { Agent, TimeLeft } from '../ui/labels.js';
import { Markdown } from '../ui/markdown.js';
import { Activity, Requests } from './activity.js';
import { openEditor } from './editor.js';
import { askWhereTo, removeTicket } from './saving.js';

const LINKS_SHOWN = 50;

/** The ticket that the URL names, by key or id, as something to read and to answer. */
export function TicketView({ name }: { name: string }): VNode | null {
  const client = useProjectClient();
  const { board, tickets: all } = useCell(client.feed.state);
  const { ticket, isRemoved, tickets } = useTicket(name);
  const [text, setText] = useState('');
  const [sent, setSent] = useState<string>();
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
  const question = board?.questions.find((open) => open.ticket === id);
  const claims = board?.claims.filter((claim) => claim.ticket === id) ?? [];
  const { labels: _labels, ...fields } = ticket.fields ?? {};
  const canAct = client.canWrite && !isRemoved;

  async function submit(choice: string): Promise<void> {
    if (choice === 'take') {
      const taken = await client.write('tickets/take', { ticket: id, person: true });
      if (taken.ticket) client.feed.show(taken.ticket);
    } else if (choice === 'lift') {
      const lifting = { ticket: id, hold: null, ifVersion: ticket?.version };
      client.feed.show((await client.write('tickets/update', lifting)).ticket);
    } else if (choice === 'remove') {
      await removeTicket(client, id);
      if (text.trim() === '') close();
    } else {
      const replyTo = choice || undefined;
      setSent((await client.write('messages/send', { ticket: id, text, replyTo })).message.id);
      setText('');
    }
  }

  const buttons = canAct && (
    <>
      <button class={question ? 'button sends' : 'button primary sends'} disabled={!text.trim()}>
        Comment
      </button>
      {question && (
        <button class="button primary" value={question.id} disabled={!text.trim()}>
          Send as answer
        </button>
      )}
    </>
  );
  return (
    <Dialog
      {...frame}
      title={ticket.title}
      size="page"
      isUnsaved={text.trim() !== ''}
      warning={isRemoved && 'This ticket has been removed.'}
      onSubmit={submit}
      pinned={
        client.canWrite && (
          <TextBox isBare label="Write a comment" rows={2} value={text} onChange={setText} />
        )
      }
      buttons={buttons}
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
            <button type="button" class="button" onClick={() => openEditor(ticket)}>
              Edit
            </button>
            <button type="button" class="button" onClick={() => void askWhereTo(client, ticket)}>
              Move
            </button>
            {status === 'todo' && assignee === undefined && !isBlocked(ticket, tickets) && (
              <button class="button" value="take">
                Take it
              </button>
            )}
            {hold !== undefined && (
              <button class="button" value="lift">
                Lift the hold
              </button>
            )}
            <button class="button quiet" value="remove">
              Remove
            </button>
          </div>
        )}
      </div>
      {body ? <Markdown text={body} /> : <p class="hint">No description.</p>}
      <Facts
        facts={{
          'On hold': hold,
          Assignee: assignee && <Agent agent={assignee} />,
          Abandoned: abandonedBy && <Agent agent={abandonedBy} />,
          Progress: progressOf(ticket)?.words,
          Paths: paths.length > 0 && <code>{someOf(paths, LINKS_SHOWN)}</code>,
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
      <Requests ticket={ticket} />
      <Activity ticket={ticket} sent={sent} />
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
