import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { BoardcastError, type Ticket } from '../../client/index.js';
import { isRefusal, useProjectClient } from '../live/project-client.js';
import { COLUMN_NAMES, progressOf, STATUSES } from '../model/columns.js';
import { changesOf, type Draft, draftOf, fieldsOf } from '../model/ticket-draft.js';
import { ask, type Close, confirm, Dialog } from '../ui/dialog.js';
import { tell } from '../ui/notices.js';
import { DependencyPicker } from './dependency-picker.js';
import { saveTicket } from './saving.js';

/** Without a ticket, it makes one. */
export function openEditor(ticket?: Ticket): void {
  void ask((close) => <Editor ticket={ticket} close={close} />);
}

interface Binding {
  value: string;
  onInput: (event: { currentTarget: { value: string } }) => void;
}

function Editor({ ticket, close }: { ticket: Ticket | undefined; close: Close }): VNode {
  const client = useProjectClient();
  const [draft, setDraft] = useState(() => draftOf(ticket ?? {}));
  const [seen, setSeen] = useState(ticket);
  const bind = (field: Exclude<keyof Draft, 'dependsOn'>): Binding => ({
    value: draft[field],
    onInput: ({ currentTarget: { value } }) => setDraft((last) => ({ ...last, [field]: value })),
  });

  async function create(): Promise<void> {
    const { assignee: _assignee, body, ...fields } = fieldsOf(draft);
    const made = await client.write('tickets/create', { ...fields, body: body || undefined });
    client.feed.show(made.ticket);
    tell(`Made ticket ${made.ticket.id}.`);
  }

  async function update(opened: Ticket): Promise<void> {
    const changes = changesOf(draftOf(opened), draft);
    if (Object.keys(changes).length === 0) return;
    try {
      await saveTicket(client, seen ?? opened, changes);
      tell(`Saved ticket ${opened.id}.`);
    } catch (error) {
      if (!isRefusal(error, 'version_conflict')) throw error;
      setSeen(error.details?.ticket as Ticket);
      throw new BoardcastError(
        error.code,
        `${error.message}. Save again to put yours in its place`,
      );
    }
  }

  async function remove({ id, title }: Ticket): Promise<void> {
    const isRemoved = await confirm({
      title: 'Remove this ticket?',
      verb: 'Remove ticket',
      text: (
        <>
          <p class="quoted">{title}</p>
          <p>Its claim ends, and nothing depends on it any longer. This can’t be undone.</p>
        </>
      ),
      act: () => client.write('tickets/remove', { ticket: id }),
    });
    if (isRemoved) close();
  }

  const buttons = client.canWrite && (
    <>
      {ticket && (
        <button type="button" class="button quiet apart" onClick={() => void remove(ticket)}>
          Remove
        </button>
      )}
      <button class="button primary">{ticket ? 'Save' : 'Create ticket'}</button>
    </>
  );
  const progress = ticket && progressOf(ticket);
  return (
    <Dialog
      title={ticket ? `Ticket ${ticket.id}` : 'New ticket'}
      isWide
      close={close}
      onSubmit={() => (ticket ? update(ticket) : create()).then(() => close())}
      buttons={buttons}
    >
      <fieldset disabled={!client.canWrite}>
        <label class="field">
          Title
          <input required {...bind('title')} />
        </label>
        <label class="field">
          Description
          <textarea rows={4} {...bind('body')} />
        </label>
        <div class="field-row">
          <label class="field">
            Status
            <select {...bind('status')}>
              {STATUSES.map((status) => (
                <option value={status}>{COLUMN_NAMES[status]}</option>
              ))}
            </select>
          </label>
          <label class="field">
            Priority (low is urgent)
            <input type="number" step="any" required {...bind('priority')} />
          </label>
          {ticket && (
            <label class="field">
              Assignee
              <input placeholder="Nobody" autocapitalize="off" {...bind('assignee')} />
            </label>
          )}
        </div>
        <label class="field">
          Paths, one a line
          <textarea class="code" rows={2} spellcheck={false} {...bind('paths')} />
        </label>
        <DependencyPicker
          own={ticket?.id}
          ids={draft.dependsOn}
          onChange={(dependsOn) => setDraft((last) => ({ ...last, dependsOn }))}
        />
      </fieldset>
      {progress && <p class="hint">Progress: {progress.words}</p>}
      {ticket?.fields && (
        <p class="hint">
          Fields: <code>{JSON.stringify(ticket.fields)}</code>
        </p>
      )}
    </Dialog>
  );
}
